//! `_opcode`: what `opcode` and `dis` need to show pyweft's instructions.

use pyweft_compiler::bytecode::{Instr, Use};
use pyweft_objects::prelude::*;
use pyweft_vm::Code;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    // These promise CPython's own specialised instructions.
    module.add("ENABLE_SPECIALIZATION", false, t)?;
    module.add("ENABLE_SPECIALIZATION_FT", false, t)?;
    module.add_functions(Opcode::functions(), t)
}

struct Opcode;

#[functions("_opcode")]
impl Opcode {
    /// For each opcode in order, its name and the names of its fields.
    fn definitions() -> PyResult<Vec<Value>> {
        let describe = |(&name, fields): (&&str, &&[&str])| {
            Ok(Tuple::of([name.into(), Tuple::new(fields.iter().map(|&field| field.into()))?.into()]).into())
        };
        Instr::NAMES.iter().zip(Instr::FIELDS).map(describe).collect()
    }

    /// Each instruction as (opcode, text of its fields, index of a name, index of a constant, position jumped to).
    fn instructions(code: &Ref<Code>, t: &mut Thread) -> PyResult<Vec<Value>> {
        let code = code.bytecode();
        let describe = |(position, instr): (usize, &Instr)| {
            t.poll()?;
            let (mut name, mut constant) = (None, None);
            instr.fields(|_, field| match field {
                Use::Name(id) => name = Some(id.0),
                Use::Constant(id) => constant = Some(id.0),
                _ => {}
            });
            let (text, target) = (code.describe_fields(position), instr.target().map(|label| label.0));
            Ok(Tuple::of([instr.opcode().into(), text.into(), name.into(), constant.into(), target.into()]).into())
        };
        code.instructions.iter().enumerate().map(describe).collect()
    }

    /// Each import as (name, level, from-list).
    fn imports(code: &Ref<Code>, t: &mut Thread) -> PyResult<Vec<Value>> {
        let (constants, code) = (code.constants(t)?, code.bytecode());
        let describe = |instr: &Instr| {
            let Instr::Import { name, from_list, level, .. } = *instr else { return None };
            let (name, from_list) = (code.names.get(name.0 as usize)?, constants.items().get(from_list.0 as usize)?);
            Some(Tuple::of([name.as_str().into(), level.into(), from_list.clone()]).into())
        };
        Ok(code.instructions.iter().filter_map(describe).collect())
    }
}
