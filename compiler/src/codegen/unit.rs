//! One code object in the making: its registers, constants, names and instructions.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::Shared;
use super::blocks::Block;
use crate::bytecode::{
    Code, ConstId, Constant, Instr, Intrinsic, Label, Local, LocalKind, NameId, Operand, Reg, Source, Span, flags,
};
use crate::error::{Result, SyntaxError, Warning};
use crate::flow::{Graph, Guard, Step};
use crate::scope::{Binding, MODULE, Scope, ScopeId, ScopeKind, usage};

/// An instruction lies in its block, in the row that is assembled from the blocks, and in the code.
const BYTES_PER_INSTRUCTION: usize = 4 * size_of::<Step>() + 32;
/// A block's list has room for four steps at least, and each pass over the graph has a table of blocks.
const BYTES_PER_BLOCK: usize = 4 * size_of::<Step>() + 384;
/// A name, constant or variable lies in a list and in a table that finds it, both of which double as they grow.
const BYTES_PER_ENTRY: usize = 224;

pub(super) struct Unit<'a, 's> {
    pub shared: &'s Shared<'a>,
    pub id: ScopeId,
    /// The unit's own scope, or that of a comprehension inlined in it.
    pub scope_id: ScopeId,
    pub code: Code,
    pub graph: Graph,
    /// The handler and mask of the instructions being emitted.
    pub guard: Guard,
    pub blocks: Vec<Block<'a>>,
    /// The first free register.
    pub top: usize,
    /// The most registers in use since it was last reset.
    pub peak: usize,
    /// The registers of variables, by the scope that owns them.
    pub variables: HashMap<ScopeId, HashMap<&'a str, Reg>>,
    /// What inner units' qualified names start with.
    pub prefix: String,
    /// The `__static_attributes__` of the nearest class around the unit, and of the nearest around its inner units.
    pub outer_attributes: Option<Rc<RefCell<BTreeSet<&'a str>>>>,
    pub inner_attributes: Option<Rc<RefCell<BTreeSet<&'a str>>>>,
    register_count: usize,
    constants: HashMap<Vec<u8>, ConstId>,
    names: HashMap<String, NameId>,
    /// What it has counted of memory that is freed when it is finished.
    scratch: usize,
}

/// The same value, left where it is.
pub(super) fn kept(operand: Operand) -> Operand {
    if let Source::Take(register) = operand.source() { Operand::keep(register) } else { operand }
}

pub(super) fn line_span(line: u32) -> Span {
    Span { line, end_line: line, column: 0, end_column: 0 }
}

fn register(index: usize) -> Reg {
    Reg(index.try_into().unwrap_or(u16::MAX))
}

impl<'a, 's> Unit<'a, 's> {
    pub fn new(shared: &'s Shared<'a>, id: ScopeId, name: &str, qualified_name: String, first_line: u32) -> Self {
        let scope = &shared.scopes.all[id];
        let mut code = Code { name: name.into(), qualified_name, first_line, flags: shared.futures, ..Code::default() };
        if scope.has_variables() {
            let in_class = scope.parent.is_some_and(|parent| shared.scopes.all[parent].kind == ScopeKind::Class);
            code.flags |= flags::OPTIMIZED | flags::NEW_LOCALS | if scope.is_nested { flags::NESTED } else { 0 };
            code.flags |= if in_class && !scope.is_for_types() { flags::METHOD } else { 0 };
        }
        code.flags |= match (scope.is_generator && scope.has_variables(), scope.is_coroutine) {
            (true, true) => flags::ASYNC_GENERATOR,
            (true, false) => flags::GENERATOR,
            (false, true) => flags::COROUTINE,
            (false, false) => 0,
        };
        let prefix = match scope.kind {
            ScopeKind::Module => String::new(),
            ScopeKind::Function | ScopeKind::Lambda => format!("{}.<locals>.", code.qualified_name),
            _ => format!("{}.", code.qualified_name),
        };
        let mut unit = Self {
            shared,
            id,
            scope_id: id,
            code,
            graph: Graph::default(),
            guard: Guard::default(),
            blocks: Vec::new(),
            top: 0,
            peak: 0,
            variables: HashMap::default(),
            prefix,
            outer_attributes: None,
            inner_attributes: None,
            register_count: 0,
            constants: HashMap::default(),
            names: HashMap::default(),
            scratch: 0,
        };
        unit.note_scratch(unit.code.name.len() + 4 * unit.prefix.len());
        unit.lay_out_variables();
        unit.emit(
            Instr::Enter,
            if id == MODULE { Span { end_line: 1, ..line_span(0) } } else { line_span(first_line) },
        );
        unit
    }

    fn lay_out_variables(&mut self) {
        let scopes = &self.shared.scopes.all;
        let own = &scopes[self.id];
        let mut variables = Vec::new();
        for &owner in [self.id].iter().chain(&own.inlined) {
            for (name, symbol) in scopes[owner].symbols.iter().filter(|it| it.1.binding == Binding::Variable(owner)) {
                let captured = symbol.usage & usage::CAPTURED != 0;
                let rank = if symbol.usage & usage::PARAMETER != 0 { 0 } else { 1 + u8::from(captured) };
                variables.push((rank, owner, &**name, if captured { LocalKind::Cell } else { LocalKind::Plain }));
            }
        }
        variables.extend(own.class_cells.iter().map(|&name| (2, self.id, name, LocalKind::Cell)));
        variables.extend(own.free.iter().map(|(name, &owner)| (3, owner, &**name, LocalKind::Free)));
        variables.sort_by_key(|&(rank, _, name, _)| (rank, if rank == 2 { name } else { "" }));
        for (_, owner, name, kind) in variables {
            self.note_scratch(BYTES_PER_ENTRY + name.len());
            let register = self.allocate();
            self.variables.entry(owner).or_default().insert(name, register);
            let name = if name == ".format" { "format" } else { name };
            self.code.locals.push(Local {
                name: name.into(),
                kind,
                inlined: kind != LocalKind::Free && owner != self.id,
            });
        }
    }

    pub fn finish(mut self) -> Result<Arc<Code>> {
        let mut enclosing = std::iter::successors(Some(self.id), |&scope| self.shared.scopes.all[scope].parent);
        if enclosing.nth(crate::MAX_NESTED_CODE).is_some() {
            return Err(SyntaxError::too_deep());
        }
        if self.graph.falls_off_the_end() {
            let value = self.constant(Constant::None);
            self.emit(Instr::Return { value }, Span::NONE);
        }
        self.code.register_count = self.register_count.try_into().map_err(|_| {
            let message = format!("'{}' needs more than {} variables and temporary values", self.code.name, u16::MAX);
            SyntaxError::at(line_span(self.code.first_line), message)
        })?;
        let budget = self.shared.budget;
        budget.step()?;
        self.graph.assemble(&mut self.code);
        self.code.shrink_to_fit();
        budget.release(self.scratch);
        budget.take(self.code.footprint(false))?;
        Ok(Arc::new(self.code))
    }

    #[inline]
    fn note_scratch(&mut self, bytes: usize) {
        self.scratch += bytes;
        self.shared.budget.note(bytes);
    }

    pub fn scope(&self) -> &'a Scope<'a> {
        &self.shared.scopes.all[self.scope_id]
    }

    pub fn warn(&self, span: Span, message: impl Into<String>) {
        let (warning, place) = (Warning::at(span, message), [span.line, span.column, span.end_line, span.end_column]);
        // A `finally` body is compiled more than once.
        if self.shared.warned.borrow_mut().insert((place, warning.message.clone())) {
            self.shared.budget.note(2 * warning.footprint());
            self.shared.warnings.borrow_mut().push(warning);
        }
    }

    pub fn next_register(&self) -> Reg {
        register(self.top)
    }

    pub fn allocate(&mut self) -> Reg {
        self.allocate_run(1)
    }

    pub fn allocate_run(&mut self, count: usize) -> Reg {
        let first = self.next_register();
        self.top += count;
        self.peak = self.peak.max(self.top);
        self.register_count = self.register_count.max(self.top);
        first
    }

    /// Frees `first` and all later temporaries.
    pub fn free_from(&mut self, first: Reg) {
        self.top = first.index();
    }

    pub fn is_temporary(&self, register: Reg) -> bool {
        register.index() >= self.code.locals.len()
    }

    pub fn constant_id(&mut self, value: Constant) -> ConstId {
        let mut key = Vec::new();
        value.write_identity(&mut key);
        let (count, key_size) = (self.code.constants.len(), key.capacity());
        let id = *self.constants.entry(key).or_insert_with(|| {
            self.code.constants.push(value);
            ConstId(self.code.constants.len() as u32 - 1)
        });
        if let Some(new) = self.code.constants.get(count).filter(|new| !matches!(new, Constant::Code(_))) {
            self.note_scratch(BYTES_PER_ENTRY + key_size + 2 * new.footprint(false));
        }
        id
    }

    pub fn constant(&mut self, value: Constant) -> Operand {
        Operand::constant(self.constant_id(value))
    }

    pub fn name_id(&mut self, name: &str) -> NameId {
        self.names.get(name).copied().unwrap_or_else(|| {
            let id = NameId(self.code.names.len() as u32);
            self.note_scratch(BYTES_PER_ENTRY + 2 * name.len());
            self.code.names.push(name.into());
            self.names.insert(name.into(), id);
            id
        })
    }

    pub fn mangled_id(&mut self, name: &str) -> NameId {
        self.name_id(&self.scope().mangle(name))
    }

    pub fn emit(&mut self, instr: Instr, span: Span) {
        self.shared.emitted.update(|count| count + 1);
        let starts_block = self.graph.push(Step { instr, span, guard: self.guard });
        self.note_scratch(BYTES_PER_INSTRUCTION + if starts_block { BYTES_PER_BLOCK } else { 0 });
    }

    /// Makes execution visit the span's line.
    pub fn visit_line(&mut self, span: Span) {
        self.emit(Instr::Nop, span);
    }

    pub fn label(&mut self) -> Label {
        self.note_scratch(BYTES_PER_BLOCK);
        self.graph.label()
    }

    pub fn bind(&mut self, label: Label) {
        self.graph.bind(label);
    }

    pub fn jump(&mut self, target: Label, span: Span) {
        self.emit(Instr::Jump { target }, span);
    }

    pub fn clear(&mut self, register: Reg, span: Span) {
        self.emit(Instr::Clear { register }, span);
    }

    pub fn discard(&mut self, operand: Operand, span: Span) {
        if let Source::Take(register) = operand.source() {
            self.clear(register, span);
        }
    }

    pub fn copy(&mut self, to: Reg, from: Operand, span: Span) {
        if from != Operand::take(to) {
            self.emit(Instr::Move { to, from }, span);
        }
    }

    /// Puts `from` in a new temporary.
    pub fn push(&mut self, from: Operand, span: Span) -> Reg {
        let to = self.allocate();
        self.copy(to, from, span);
        to
    }

    pub fn push_constant(&mut self, value: Constant, span: Span) -> Reg {
        let from = self.constant(value);
        self.push(from, span)
    }

    /// Replaces the temporaries from `first` on with the one result of `build`, which is told their number.
    pub fn reduce(&mut self, first: Reg, span: Span, build: impl FnOnce(u16) -> Instr) -> Reg {
        self.emit(build(register(self.top - first.index()).0), span);
        self.free_from(first);
        self.allocate()
    }

    pub fn reduce_to_tuple(&mut self, first: Reg, span: Span) -> Reg {
        self.reduce(first, span, |count| Instr::BuildTuple { to: first, first, count })
    }

    pub fn intrinsic(&mut self, op: Intrinsic, first: Reg, span: Span) -> Reg {
        self.reduce(first, span, |count| Instr::Intrinsic { op, to: first, first, count })
    }

    /// Calls `base` with the temporaries after it.
    pub fn reduce_by_call(&mut self, base: Reg, span: Span) -> Reg {
        self.reduce(base, span, |count| Instr::Call { to: base, base, count: count.saturating_sub(1) })
    }

    pub fn push_intrinsic(&mut self, op: Intrinsic, span: Span) -> Reg {
        self.intrinsic(op, self.next_register(), span)
    }
}
