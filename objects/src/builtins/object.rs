//! `object`.

use crate::prelude::*;

/// The base of every class.
#[derive(Trace)]
#[class(name = "object", subclassable, methods = [protocol_methods])]
pub struct Object;
