//! Variables that are found by name, and the errors for those that are unbound.

use pyweft_compiler::bytecode::{LocalKind, Reg};
use pyweft_objects::Cell;
use pyweft_objects::exceptions::{KeyError, NameError, UnboundLocalError, missing_name};
use pyweft_objects::prelude::*;

use super::malformed;
use crate::frame::Frame;

#[cold]
pub(super) fn unbound(frame: &Frame, register: Reg) -> Raised {
    let Some(name) = frame.local_names().get(register.index()) else { return malformed() };
    let problem = "where it is not associated with a value";
    if frame.code().bytecode().locals[register.index()].kind == LocalKind::Free {
        missing_name::<NameError>(name, format!("cannot access free variable '{name}' {problem} in enclosing scope"))
    } else {
        Raised::new::<UnboundLocalError>(format!("cannot access local variable '{name}' {problem}"))
    }
}

#[cold]
fn undefined(name: &Ref<Str>) -> Raised {
    missing_name::<NameError>(name, format!("name '{name}' is not defined"))
}

pub(super) fn namespace(frame: &Frame) -> PyResult<Value> {
    frame.namespace.get().ok_or_else(|| system_error("no locals found"))
}

/// `mapping[name]`, or `None` in place of a `KeyError`.
pub(super) fn find(mapping: &Value, name: &Ref<Str>, t: &mut Thread) -> PyResult<Option<Value>> {
    match mapping.exact::<Dict>() {
        Some(dict) => dict.get(name.as_value(), t),
        None => mapping.get_item(name.as_value(), t).catch::<KeyError>(),
    }
}

fn or_builtin(global: Option<Value>, frame: &Frame, name: &Ref<Str>, t: &mut Thread) -> PyResult<Value> {
    global.map_or_else(|| find(&frame.function().builtins, name, t)?.ok_or_else(|| undefined(name)), Ok)
}

pub(super) fn load_global(frame: &Frame, name: &Ref<Str>, t: &mut Thread) -> PyResult<Value> {
    or_builtin(find(frame.function().globals.as_value(), name, t)?, frame, name, t)
}

pub(super) fn load_name(frame: &Frame, namespace: &Value, name: &Ref<Str>, t: &mut Thread) -> PyResult<Value> {
    match find(namespace, name, t)? {
        Some(value) => Ok(value),
        None => or_builtin(frame.function().globals.get(name.as_value(), t)?, frame, name, t),
    }
}

/// Unlike `load_name`, it respects `__missing__` in the globals, which is how annotations become forward references.
pub(super) fn load_from_mapping_or_global(
    frame: &Frame,
    mapping: &Value,
    name: &Ref<Str>,
    t: &mut Thread,
) -> PyResult<Value> {
    find(mapping, name, t)?.map_or_else(|| load_global(frame, name, t), Ok)
}

pub(super) fn load_cell(frame: &Frame, cell: Reg) -> PyResult<Value> {
    frame.keep_as::<Cell>(cell)?.contents.get().ok_or_else(|| unbound(frame, cell))
}

pub(super) fn load_from_mapping_or_cell(frame: &Frame, mapping: &Value, cell: Reg, t: &mut Thread) -> PyResult<Value> {
    find(mapping, &frame.local_names()[cell.index()], t)?.map_or_else(|| load_cell(frame, cell), Ok)
}

pub(super) fn delete_global(frame: &Frame, name: &Ref<Str>, t: &mut Thread) -> PyResult<()> {
    frame.function().globals.remove(name.as_value(), t)?.map(drop).ok_or_else(|| undefined(name))
}

pub(super) fn delete_name(frame: &Frame, name: &Ref<Str>, t: &mut Thread) -> PyResult<()> {
    namespace(frame)?.delete_item(name.as_value(), t).catch::<exceptions::Exception>()?.ok_or_else(|| undefined(name))
}
