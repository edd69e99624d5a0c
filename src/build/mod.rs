//! From two variants to two built sides.

mod builder;
pub mod checkouts;
mod furnishing;
pub mod prebuilt;
pub mod setup;
pub mod sides;
pub mod workspace;
