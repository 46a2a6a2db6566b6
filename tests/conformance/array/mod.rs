//! The array level and the elementwise operations.

mod bounds;
mod cache;
mod cases;
mod elementwise;
mod large;
mod load;
mod model;
mod prepared;
mod random;
mod real_in_place;
mod refusals;
pub mod scipy;
mod strides;

pub fn register(suite: &mut cufft_tests::Suite) {
    bounds::register(suite);
    cache::register(suite);
    cases::register(suite);
    elementwise::register(suite);
    large::register(suite);
    load::register(suite);
    prepared::register(suite);
    random::register(suite);
    real_in_place::register(suite);
    refusals::register(suite);
    scipy::register(suite);
    strides::register(suite);
}
