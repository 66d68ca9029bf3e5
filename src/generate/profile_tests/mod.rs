//! Programs respect what a profile states and its errata, whatever the profile is.

mod errata;
mod left_out;
mod random_profile;
