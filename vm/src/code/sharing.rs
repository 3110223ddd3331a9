//! Code that all the copies of an image share, with its linked operations, inline caches and machine code.
//!
//! Such code must hold nothing that belongs to one copy. So its constants and names are made before it is frozen, its caches
//! and profile remember only immortal values, and each interpreter keeps its own monitoring settings for it. It is linked
//! and compiled by whichever copy first needs that, and counts towards no copy's memory.

use pyweft_objects::collector;
use pyweft_objects::prelude::*;

use super::Code;

/// Makes the constants and the names of all the interpreter's code, and returns the names, which the image must keep.
pub fn prepare_to_share_code(t: &mut Thread) -> PyResult<Vec<Value>> {
    let (mut work, mut names) = (collector::all_objects(t)?, Vec::new());
    while let Some(object) = work.pop() {
        let Some(code) = object.exact::<Code>().filter(|code| !code.is_shared) else { continue };
        if code.constants.is_empty() {
            work.extend(code.constants(t)?.items().iter().cloned());
        }
        let bytecode = code.bytecode();
        let all = bytecode.names.iter().chain(bytecode.locals.iter().map(|local| &local.name));
        names.extend(all.map(|name| Str::intern_from_code(name).into_value()).filter(|name| !name.is_immortal()));
    }
    Ok(names)
}

impl Code {
    /// Forgets all that it has learnt about the objects of the interpreter that is being frozen.
    pub(super) fn start_sharing(&mut self) {
        (self.tier, self.watchers, self.is_shared) = (Default::default(), Default::default(), true);
        self.linked.get().inspect(|linked| linked.clear_memos());
    }
}
