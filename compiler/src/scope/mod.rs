//! Scopes, and what each name in them refers to.
//!
//! A *unit* is a scope that gets code of its own. A list, set or dict comprehension is usually
//! a scope but not a unit: its variables have registers in the unit around it.

mod collect;
mod collect_expressions;
mod resolve;
mod tables;

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::HashMap;
use indexmap::IndexMap;

use crate::ast::{Stmt, TypeParam};
use crate::bytecode::Span;

pub(crate) use collect::analyze;
pub use tables::{SymbolTable, symbol_tables};

pub(crate) type ScopeId = usize;

pub(crate) const MODULE: ScopeId = 0;
pub(crate) const CONDITIONAL_ANNOTATIONS: &str = "__conditional_annotations__";
pub(crate) const CLASS_DICT: &str = "__classdict__";
pub(crate) const CLASS: &str = "__class__";

/// What a scope does with a name.
pub(crate) mod usage {
    pub const ASSIGNED: u16 = 1;
    pub const PARAMETER: u16 = 1 << 1;
    pub const READ: u16 = 1 << 2;
    pub const GLOBAL: u16 = 1 << 3;
    pub const NONLOCAL: u16 = 1 << 4;
    pub const ANNOTATED: u16 = 1 << 5;
    pub const IMPORTED: u16 = 1 << 6;
    pub const TYPE_PARAMETER: u16 = 1 << 7;
    /// It is a comprehension's loop variable.
    pub const ITERATED: u16 = 1 << 8;
    /// `:=` may change it in the middle of an expression.
    pub const VOLATILE: u16 = 1 << 9;
    /// An inner unit refers to it.
    pub const CAPTURED: u16 = 1 << 10;
    pub const BOUND: u16 = ASSIGNED | PARAMETER | IMPORTED;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ScopeKind {
    Module,
    Class,
    Function,
    Lambda,
    /// With what error messages call it.
    Comprehension(&'static str),
    Generator,
    Annotations,
    TypeParameters,
    /// A type alias's value or a type parameter's bound or default, with what error messages call it.
    LazyValue(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binding {
    /// A register or cell of the given scope.
    Variable(ScopeId),
    /// Bound in this module or class body.
    Namespace,
    DeclaredGlobal,
    /// Bound nowhere in sight.
    Implicit,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Symbol {
    pub usage: u16,
    pub binding: Binding,
    /// Where it was declared `global` or `nonlocal`.
    pub declared: Option<Span>,
}

/// Tells apart the scopes that one node opens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Role {
    Body,
    Annotations,
    TypeParameters,
    LazyValue,
}

pub(crate) struct Scope<'a> {
    pub kind: ScopeKind,
    /// What `symtable` calls it, and where it starts.
    name: &'a str,
    line: u32,
    pub parent: Option<ScopeId>,
    pub unit: ScopeId,
    pub symbols: IndexMap<Cow<'a, str>, Symbol, foldhash::fast::RandomState>,
    /// The comprehensions inlined in this unit.
    pub inlined: Vec<ScopeId>,
    /// This unit's free variables, and the scope that owns each.
    pub free: BTreeMap<String, ScopeId>,
    /// The cells that a class body provides to inner units.
    pub class_cells: Vec<&'static str>,
    pub is_generator: bool,
    pub is_coroutine: bool,
    /// It lies in a function.
    pub is_nested: bool,
    /// The class whose names this annotation or type scope sees.
    pub visible_class: Option<ScopeId>,
    /// It never runs, so captures nothing.
    pub is_discarded: bool,
    /// The annotated names of a module or class body, and whether each statement may be skipped.
    pub annotated: Vec<(&'a Stmt, bool)>,
    pub annotation_scope: Option<ScopeId>,
    class_name: Option<&'a str>,
    /// In the bases of a generic class, only its type parameters are mangled.
    mangled_only: Option<&'a [TypeParam]>,
}

pub(crate) struct Scopes<'a> {
    pub all: Vec<Scope<'a>>,
    by_node: HashMap<(usize, Role), ScopeId>,
}

impl Scopes<'_> {
    pub fn opened_by<T>(&self, node: &T, role: Role) -> ScopeId {
        self.by_node[&(std::ptr::from_ref(node).addr(), role)]
    }
}

impl Scope<'_> {
    pub fn has_variables(&self) -> bool {
        !matches!(self.kind, ScopeKind::Module | ScopeKind::Class)
    }

    pub fn is_comprehension(&self) -> bool {
        matches!(self.kind, ScopeKind::Comprehension(_) | ScopeKind::Generator)
    }

    /// Whether the compiler made it up, to evaluate annotations or types.
    pub fn is_for_types(&self) -> bool {
        matches!(self.kind, ScopeKind::Annotations | ScopeKind::TypeParameters | ScopeKind::LazyValue(_))
    }

    pub fn usage(&self, name: &str) -> u16 {
        self.symbols.get(name).map_or(0, |symbol| symbol.usage)
    }

    pub fn mangle<'n>(&self, name: &'n str) -> Cow<'n, str> {
        let class = self.class_name.unwrap_or("").trim_start_matches('_');
        let private = name.starts_with("__") && !name.ends_with("__") && !name.contains('.');
        let exempt = || self.mangled_only.is_some_and(|only| only.iter().all(|param| param.parts().0 != name));
        if private && !class.is_empty() && !exempt() { format!("_{class}{name}").into() } else { name.into() }
    }
}
