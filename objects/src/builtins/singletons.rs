//! The classes of `None`, `NotImplemented` and `Ellipsis`.

use crate::prelude::*;

/// The class of `None`.
#[class(name = "NoneType")]
pub struct NoneType;

/// The class of `NotImplemented`.
#[class(name = "NotImplementedType")]
pub struct NotImplementedType;

/// The class of `Ellipsis`.
#[class(name = "ellipsis")]
pub struct EllipsisType;
