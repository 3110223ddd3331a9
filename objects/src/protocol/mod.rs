//! What can be done with any value: each operation finds a special method in the class, and calls it.

mod attribute;
pub(crate) mod call;
mod compare;
mod container;
mod describe;
mod instance;
mod iteration;
mod operator;

pub use attribute::Method;
pub use compare::{Comparison, HASH_MODULUS};
pub use iteration::Iter;
pub use operator::Operator;
