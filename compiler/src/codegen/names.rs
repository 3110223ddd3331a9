//! Loading, storing and deleting names.

use super::unit::Unit;
use crate::bytecode::{Instr, Intrinsic, LocalKind, NameId, Operand, Reg, Span};
use crate::scope::{Binding, CLASS_DICT, ScopeId, ScopeKind, usage};

#[derive(Clone, Copy)]
pub(super) enum Home {
    Register(Reg),
    Cell(Reg),
    Global(NameId),
    Namespace(NameId),
}

impl Unit<'_, '_> {
    pub fn variable(&self, owner: ScopeId, name: &str) -> Option<Reg> {
        self.variables.get(&owner)?.get(name).copied()
    }

    pub fn binding(&self, name: &str) -> Binding {
        let scope = self.scope();
        scope.symbols.get(&*scope.mangle(name)).map_or(Binding::Implicit, |symbol| symbol.binding)
    }

    fn register_of(&self, name: &str) -> Option<Reg> {
        let Binding::Variable(owner) = self.binding(name) else { return None };
        self.variable(owner, &self.scope().mangle(name))
    }

    /// The register of a variable that has no cell.
    pub fn plain_variable(&self, name: &str) -> Option<Reg> {
        self.register_of(name).filter(|&register| self.is_plain(register))
    }

    fn is_plain(&self, register: Reg) -> bool {
        self.code.locals.get(register.index()).is_some_and(|local| local.kind == LocalKind::Plain)
    }

    /// The register of a variable that keeps its value until the statement assigns to it.
    pub fn steady_variable(&self, name: &str) -> Option<Reg> {
        let Binding::Variable(owner) = self.binding(name) else { return None };
        let volatile = self.shared.scopes.all[owner].usage(&self.scope().mangle(name)) & usage::VOLATILE != 0;
        self.plain_variable(name).filter(|_| !volatile)
    }

    pub fn home(&mut self, name: &str) -> Home {
        if let Some(register) = self.register_of(name) {
            return if self.is_plain(register) { Home::Register(register) } else { Home::Cell(register) };
        }
        let sees_namespace = match self.shared.scopes.all[self.id].kind {
            ScopeKind::Module => true,
            ScopeKind::Class => self.scope_id == self.id,
            _ => false,
        };
        let id = self.mangled_id(name);
        if sees_namespace && self.binding(name) != Binding::DeclaredGlobal {
            Home::Namespace(id)
        } else {
            Home::Global(id)
        }
    }

    /// The class namespace that comes before a name's cell or global, if there is one.
    fn overriding_namespace(&mut self, name: &str, span: Span) -> Option<Operand> {
        let mapping = match (self.binding(name), self.scope().visible_class) {
            (Binding::Variable(_), _) if self.scope().kind == ScopeKind::Class => {
                self.push_intrinsic(Intrinsic::Namespace, span)
            }
            (Binding::Variable(owner), _) if owner == self.scope_id => return None,
            (Binding::Variable(_) | Binding::Implicit, Some(class)) => {
                let (cell, to) = (self.variable(class, CLASS_DICT)?, self.allocate());
                self.emit(Instr::LoadCell { to, cell }, span);
                to
            }
            _ => return None,
        };
        self.free_from(mapping);
        Some(Operand::take(mapping))
    }

    pub fn load_name(&mut self, name: &str, to: Reg, span: Span) {
        let instr = match (self.home(name), self.overriding_namespace(name, span)) {
            (Home::Register(variable), _) => Instr::Move { to, from: Operand::keep(variable) },
            (Home::Cell(cell), None) => Instr::LoadCell { to, cell },
            (Home::Cell(cell), Some(mapping)) => Instr::LoadFromMappingOrCell { to, mapping, cell },
            (Home::Global(name), None) => Instr::LoadGlobal { to, name },
            (Home::Global(name), Some(mapping)) => Instr::LoadFromMappingOrGlobal { to, mapping, name },
            (Home::Namespace(name), _) => Instr::LoadName { to, name },
        };
        self.emit(instr, span);
    }

    pub fn push_name(&mut self, name: &str, span: Span) -> Reg {
        let to = self.allocate();
        self.load_name(name, to, span);
        to
    }

    pub fn store_name(&mut self, name: &str, value: Operand, span: Span) {
        let instr = match self.home(name) {
            Home::Register(to) => Instr::Move { to, from: value },
            Home::Cell(cell) => Instr::StoreCell { cell, value },
            Home::Global(name) => Instr::StoreGlobal { name, value },
            Home::Namespace(name) => Instr::StoreName { name, value },
        };
        self.emit(instr, span);
    }

    /// Stores and frees the last temporary.
    pub fn pop_to_name(&mut self, name: &str, value: Reg, span: Span) {
        self.store_name(name, Operand::take(value), span);
        self.free_from(value);
    }

    pub fn delete_name(&mut self, name: &str, span: Span) {
        let instr = match self.home(name) {
            Home::Register(variable) => Instr::DeleteLocal { variable },
            Home::Cell(cell) => Instr::DeleteCell { cell },
            Home::Global(name) => Instr::DeleteGlobal { name },
            Home::Namespace(name) => Instr::DeleteName { name },
        };
        self.emit(instr, span);
    }
}
