//! The type system of §1: owned values, and views of encoded ones.

mod array;
mod borrowed;
mod owned;
mod views;

pub use array::{Array, ElementType};
pub use borrowed::ValueRef;
pub use owned::{Described, Value};
pub use views::{ArrayRef, DescribedRef, Elements, Entries, ListRef, MapRef};
