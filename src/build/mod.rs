//! From two variants to two built sides.

pub mod checkouts;
mod furnishing;
pub mod prebuilt;
pub mod setup;
pub mod sides;
pub mod workspace;
