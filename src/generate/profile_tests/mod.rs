//! Programs keep to what a profile states and to its errata, whatever the profile is.

mod errata;
mod left_out;
mod random_profile;
