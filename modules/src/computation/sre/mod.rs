//! `_sre`: the matcher behind `re`.
//!
//! `re` parses a pattern into a list of numbers. `translate` checks those and turns them into a `program`, which
//! `matcher` runs over the bytes of a `subject`. The rest is what Python sees.

mod characters;
mod found;
mod matcher;
mod pattern;
mod program;
mod subject;
mod substitution;
mod translate;

use pyweft_objects::prelude::*;

use characters::{Fold, to_upper};
use pattern::Pattern;
use substitution::Template;

/// The version of the numbers that `re` produces.
const MAGIC: u32 = 20230612;
/// As the upper bound of a repetition, it means that there is none.
const MAX_REPEAT: u32 = u32::MAX;
const MAX_GROUPS: usize = i32::MAX as usize / 2;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add("MAGIC", MAGIC, t)?;
    module.add("CODESIZE", size_of::<u32>(), t)?;
    module.add("MAXREPEAT", MAX_REPEAT, t)?;
    module.add("MAXGROUPS", MAX_GROUPS, t)?;
    module.add_functions(Functions::functions(), t)
}

struct Functions;

#[functions("_sre")]
impl Functions {
    /// A pattern object from the numbers that `re` compiled.
    fn compile(
        #[named] pattern: Value,
        flags: i32,
        code: &List,
        groups: isize,
        groupindex: Ref<Dict>,
        indexgroup: Ref<Tuple>,
        t: &mut Thread,
    ) -> PyResult<Ref<Pattern>> {
        let word = |item: Value| {
            let number = item.as_big().ok_or_else(|| type_error("an integer is required"))?;
            u32::try_from(&*number).map_err(|_| overflow_error("regular expression code size limit exceeded"))
        };
        let code = code.items_from(0).map(word).collect::<PyResult<_>>()?;
        let groups = usize::try_from(groups).ok().filter(|groups| *groups <= MAX_GROUPS);
        Pattern::create(pattern, flags, code, groups.ok_or_else(translate::invalid)?, groupindex, indexgroup, t)
    }

    /// A replacement from a list in which texts and group numbers take turns.
    fn template(_pattern: &Value, items: &List, t: &mut Thread) -> PyResult<Ref<Template>> {
        Template::create(&items.to_vec(t)?, t)
    }

    /// The bytes in each number of a compiled pattern.
    fn getcodesize() -> usize {
        size_of::<u32>()
    }

    /// Whether the code point is an ASCII letter.
    fn ascii_iscased(character: i32) -> bool {
        u8::try_from(character).is_ok_and(|byte| byte.is_ascii_alphabetic())
    }

    /// Whether the code point has another case.
    fn unicode_iscased(character: i32) -> bool {
        let code = character as u32;
        Fold::Unicode.apply(code) != code || to_upper(code) != code
    }

    /// The code point in lower case, if it is ASCII.
    fn ascii_tolower(character: i32) -> i32 {
        Fold::Ascii.apply(character as u32) as i32
    }

    /// The code point in lower case.
    fn unicode_tolower(character: i32) -> i32 {
        Fold::Unicode.apply(character as u32) as i32
    }
}
