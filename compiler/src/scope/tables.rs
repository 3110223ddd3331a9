//! Scopes in the terms of Python's `symtable` module.

use indexmap::IndexMap;

use super::{Binding, MODULE, ScopeKind, Symbol, usage};
use crate::Budget;
use crate::ast::Mod;
use crate::error::Result;

const LOCAL: u32 = 1 << 12;
const DECLARED_GLOBAL: u32 = 2 << 12;
const IMPLICIT_GLOBAL: u32 = 3 << 12;
const FREE: u32 = 4 << 12;
const CELL: u32 = 5 << 12;

/// Our bits, and `symtable`'s.
const USAGES: [(u16, u32); 9] = [
    (usage::GLOBAL, 1),
    (usage::ASSIGNED, 2),
    (usage::PARAMETER, 4),
    (usage::NONLOCAL, 8),
    (usage::READ, 16),
    (usage::IMPORTED, 128),
    (usage::ANNOTATED, 256),
    (usage::ITERATED, 512),
    (usage::TYPE_PARAMETER, 1024),
];

pub struct SymbolTable {
    pub id: usize,
    pub parent: Option<usize>,
    pub name: String,
    /// The name of one of `_symtable`'s constants.
    pub kind: &'static str,
    pub line: u32,
    pub is_nested: bool,
    pub symbols: IndexMap<String, u32>,
}

/// Parents come before their children.
pub fn symbol_tables(tree: &Mod, flags: u32, budget: &Budget<'_>) -> Result<Vec<SymbolTable>> {
    let scopes = super::analyze(tree, flags | crate::codegen::read_futures(tree)?.1, budget)?.all;
    // The tables copy what the scopes hold.
    budget.take(budget.used())?;
    let describe = |unit: usize, symbol: &Symbol| {
        let place = match symbol.binding {
            Binding::Variable(owner) if scopes[owner].unit != unit => FREE,
            Binding::Variable(_) if symbol.usage & usage::CAPTURED != 0 => CELL,
            Binding::Variable(_) | Binding::Namespace => LOCAL,
            Binding::DeclaredGlobal => DECLARED_GLOBAL,
            Binding::Implicit => IMPLICIT_GLOBAL,
        };
        USAGES.iter().filter(|(ours, _)| symbol.usage & ours != 0).fold(place, |flags, (_, theirs)| flags | theirs)
    };
    let units = scopes.iter().enumerate().filter(|(id, scope)| scope.unit == *id && !scope.is_discarded);
    let tables = units.map(|(id, scope)| {
        let own = [id].into_iter().chain(scope.inlined.iter().copied()).flat_map(|scope| &scopes[scope].symbols);
        let own = own.map(|(name, symbol)| (name.to_string(), describe(id, symbol)));
        let mut symbols = IndexMap::new();
        for (name, flags) in own.chain(scope.free.keys().map(|name| (name.clone(), FREE))) {
            symbols.entry(name).or_insert(flags);
        }
        let kind = match scope.kind {
            ScopeKind::Module => "TYPE_MODULE",
            ScopeKind::Class => "TYPE_CLASS",
            ScopeKind::Annotations => "TYPE_ANNOTATION",
            ScopeKind::TypeParameters => "TYPE_TYPE_PARAMETERS",
            ScopeKind::LazyValue("a type alias") => "TYPE_TYPE_ALIAS",
            ScopeKind::LazyValue(_) => "TYPE_TYPE_VARIABLE",
            _ => "TYPE_FUNCTION",
        };
        let (parent, line) =
            (scope.parent.map(|parent| scopes[parent].unit), if id == MODULE { 0 } else { scope.line });
        SymbolTable { id, parent, name: scope.name.into(), kind, line, is_nested: scope.is_nested, symbols }
    });
    Ok(tables.collect())
}
