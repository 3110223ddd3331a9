//! A frame's variables by name.
//!
//! The variable of an inlined comprehension has a register of its own. While it is bound, it hides its namesakes.

use pyweft_compiler::bytecode::{LocalKind, flags};
use pyweft_objects::Cell;
use pyweft_objects::prelude::*;

use super::{Frame, FrameObject};

impl Frame {
    fn cell(&self, index: usize) -> Option<Ref<Cell>> {
        let is_cell = self.code().bytecode().locals[index].kind != LocalKind::Plain;
        self.registers()[index].get().filter(|_| is_cell)?.into_ref().ok()
    }

    fn variable(&self, index: usize) -> Option<Value> {
        self.cell(index).map_or_else(|| self.registers()[index].get(), |cell| cell.contents.get())
    }

    fn is_bound_inline(&self, index: usize) -> bool {
        self.code().bytecode().locals[index].inlined && self.variable(index).is_some()
    }

    /// The register that `name` stands for at this instruction.
    fn register_named(&self, name: &Str) -> Option<usize> {
        let locals = &self.code().bytecode().locals;
        let namesakes = || (0..locals.len()).filter(|&index| locals[index].name.as_bytes() == name.as_bytes());
        namesakes()
            .rfind(|&index| self.is_bound_inline(index))
            .or_else(|| namesakes().find(|&index| !locals[index].inlined))
    }

    /// The bound variables. A name comes twice when the later one hides the earlier.
    fn variables(&self) -> Vec<(Ref<Str>, Value)> {
        let locals = &self.code().bytecode().locals;
        let mut order: Vec<usize> = (0..locals.len()).collect();
        order.sort_by_key(|&index| locals[index].inlined);
        order.into_iter().filter_map(|index| Some((self.local_names()[index].clone(), self.variable(index)?))).collect()
    }

    /// The class and the receiver that `super()` stands for in the running code.
    pub fn super_arguments(t: &Thread) -> PyResult<(Value, Value)> {
        let failure = |reason: &str| runtime_error(format!("super(): {reason}"));
        let frame = Frame::top(t).ok_or_else(|| failure("no current frame"))?;
        let code = frame.code().bytecode();
        if code.positional_count == 0 {
            return Err(failure("no arguments"));
        }
        let receiver = frame.variable(0).ok_or_else(|| failure("arg[0] deleted"))?;
        let place = code.locals.iter().position(|local| local.kind == LocalKind::Free && local.name == "__class__");
        let class = frame.variable(place.ok_or_else(|| failure("__class__ cell not found"))?);
        let class = class.ok_or_else(|| failure("empty __class__ cell"))?;
        if class.downcast::<Type>().is_none() {
            return Err(failure(&format!("__class__ is not a type ({})", class.type_name())));
        }
        Ok((class, receiver))
    }

    fn plain_namespace(&self) -> Option<Value> {
        let is_in_comprehension = || (0..self.local_names().len()).any(|index| self.is_bound_inline(index));
        self.namespace.get().filter(|_| !self.code().has_flag(flags::OPTIMIZED) && !is_in_comprehension())
    }
}

fn gather(
    into: Ref<Dict>,
    variables: Vec<(Ref<Str>, Value)>,
    extras: Option<Ref<Dict>>,
    t: &mut Thread,
) -> PyResult<Ref<Dict>> {
    let variables = variables.into_iter().map(|(name, value)| (name.into(), value));
    for (name, value) in variables.chain(extras.iter().flat_map(|extras| extras.items())) {
        into.insert(name, value, t)?;
    }
    Ok(into)
}

impl FrameObject {
    /// The mapping that holds a module's or class body's names, unless a comprehension is adding its own.
    pub(super) fn plain_namespace(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        if self.code.has_flag(flags::OPTIMIZED) {
            Ok(None)
        } else {
            self.with_frame((), t, |frame, (), _| frame.plain_namespace())
        }
    }

    /// The variables and the extra keys, as they are now.
    pub(super) fn snapshot(&self, t: &mut Thread) -> PyResult<Ref<Dict>> {
        let variables = self.with_frame((), t, |frame, (), _| frame.variables())?;
        gather(Dict::new(), variables, self.extra_locals.get_as(), t)
    }

    /// `None` if there is no such variable, and `Some(None)` if it is unbound.
    pub(super) fn read_variable(&self, name: &Str, t: &mut Thread) -> PyResult<Option<Option<Value>>> {
        self.with_frame((), t, |frame, (), _| Some(frame.variable(frame.register_named(name)?)))
    }

    /// Says whether there is such a variable.
    pub(super) fn write_variable(&self, name: &Str, value: Value, t: &mut Thread) -> PyResult<bool> {
        let replaced = self.with_frame(value, t, |frame, value, t| {
            let index = frame.register_named(name)?;
            frame.disturb();
            Some(match (frame.cell(index), self.code.bytecode().locals[index].kind) {
                (Some(cell), _) => cell.contents.replace(Some(value), t),
                (None, LocalKind::Plain) => frame.registers()[index].replace(Some(value)),
                // `clear` has let go of the cell.
                (None, _) => return None,
            })
        })?;
        Ok(replaced.is_some())
    }
}

/// `locals()`.
pub fn current_locals(t: &mut Thread) -> PyResult<Value> {
    let frame = Frame::top(t).ok_or_else(|| system_error("frame does not exist"))?;
    if let Some(namespace) = frame.plain_namespace() {
        return Ok(namespace);
    }
    let (variables, extras) =
        (frame.variables(), frame.existing_object().and_then(|object| object.extra_locals.get_as()));
    let snapshot = Dict::new();
    if let Some(namespace) = frame.namespace.get().filter(|_| !frame.code().has_flag(flags::OPTIMIZED)) {
        snapshot.merge(&namespace, t)?;
    }
    gather(snapshot, variables, extras, t).map(Value::from)
}
