//! A variable that inner functions share.

use crate::prelude::*;

/// A variable that inner functions share.
#[derive(Trace, Default)]
#[class(name = "cell")]
pub struct Cell {
    pub contents: Slot,
}
