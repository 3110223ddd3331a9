//! Folders that the host grants to Python code.

use pyweft_objects::Thread;

use crate::Error;

#[derive(Clone, Debug, Default)]
pub(crate) struct Folders {}

impl Folders {
    pub fn install(&self, _t: &mut Thread) -> Result<(), Error> {
        Ok(())
    }
}
