//! iss
