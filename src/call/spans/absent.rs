//! Stands in for the other files of this folder when the `tracing` feature is off.

use pyweft_objects::prelude::*;

use crate::Error;
use crate::call::{Meter, Target};

pub(crate) enum CallSpan {}

pub(crate) enum Entered {}

impl CallSpan {
    pub fn begin(_: &Target) -> Option<CallSpan> {
        None
    }

    pub fn is_recorded(&self) -> bool {
        match *self {}
    }

    pub fn name_after(&self, _: &Value) {
        match *self {}
    }

    pub fn enter(&self) -> Entered {
        match *self {}
    }

    pub fn end(&self, _: Option<&Error>, _: Option<&Meter>) {
        match *self {}
    }

    pub fn abandon(&self) {
        match *self {}
    }
}

pub(crate) fn forward_logging(_: &mut Thread) -> PyResult<()> {
    Ok(())
}
