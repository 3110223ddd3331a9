//! Decides what each name refers to, and which variables need cells.

use super::{Binding, CLASS, CLASS_DICT, CONDITIONAL_ANNOTATIONS, MODULE, ScopeId, ScopeKind, Scopes, Symbol, usage};
use crate::Budget;
use crate::error::{Result, SyntaxError};

impl Scopes<'_> {
    pub(super) fn resolve(&mut self, budget: &Budget<'_>) -> Result<()> {
        for scope in 0..self.all.len() {
            if self.all[scope].is_discarded {
                continue;
            }
            for index in 0..self.all[scope].symbols.len() {
                let Some((name, &symbol)) = self.all[scope].symbols.get_index(index) else { continue };
                budget.step()?;
                let name = name.clone();
                let binding = self.binding(scope, &name, symbol)?;
                self.all[scope].symbols[index].binding = binding;
                if let Binding::Variable(owner) = binding {
                    self.capture(scope, owner, &name, budget);
                }
            }
        }
        Ok(())
    }

    fn binding(&self, id: ScopeId, name: &str, symbol: Symbol) -> Result<Binding> {
        let scope = &self.all[id];
        let refuse = |message: String| Err(SyntaxError::at(symbol.declared.unwrap_or_default(), message));
        if symbol.usage & usage::NONLOCAL != 0 {
            return match self.owner(id, name) {
                _ if symbol.usage & usage::GLOBAL != 0 => refuse(format!("name '{name}' is nonlocal and global")),
                _ if id == MODULE => refuse("nonlocal declaration not allowed at module level".into()),
                None => refuse(format!("no binding for nonlocal '{name}' found")),
                Some(owner) if self.all[owner].usage(name) & usage::TYPE_PARAMETER != 0 => {
                    refuse(format!("nonlocal binding not allowed for type parameter '{name}'"))
                }
                Some(owner) => Ok(Binding::Variable(owner)),
            };
        }
        let in_class =
            scope.visible_class.filter(|_| name != CLASS_DICT).map_or(0, |class| self.all[class].usage(name));
        Ok(if symbol.usage & usage::GLOBAL != 0 {
            Binding::DeclaredGlobal
        } else if symbol.usage & usage::BOUND != 0 {
            if scope.has_variables() { Binding::Variable(id) } else { Binding::Namespace }
        } else if in_class & usage::GLOBAL != 0 {
            Binding::DeclaredGlobal
        } else if in_class & usage::BOUND != 0 && in_class & usage::NONLOCAL == 0 && name != CONDITIONAL_ANNOTATIONS {
            Binding::Implicit
        } else {
            self.owner(id, name).map_or(Binding::Implicit, Binding::Variable)
        })
    }

    /// The nearest scope around `user` that has a variable `name`.
    fn owner(&self, user: ScopeId, name: &str) -> Option<ScopeId> {
        let mut id = user;
        loop {
            id = self.all[id].parent?;
            let (scope, known) = (&self.all[id], self.all[id].usage(name));
            if scope.kind == ScopeKind::Class && class_cell(name).is_some() {
                return (self.all[user].unit != id).then_some(id);
            }
            if scope.has_variables() && known & usage::GLOBAL != 0 {
                return None;
            }
            if scope.has_variables() && known & usage::BOUND != 0 && known & usage::NONLOCAL == 0 {
                return Some(id);
            }
        }
    }

    /// Passes the variable's cell through every unit from its owner's to its user's.
    fn capture(&mut self, user: ScopeId, owner: ScopeId, name: &str, budget: &Budget<'_>) {
        let (mut unit, home) = (self.all[user].unit, self.all[owner].unit);
        if unit == home {
            return;
        }
        while unit != home {
            if self.all[unit].free.insert(name.into(), owner).is_none() {
                // A map's first entry brings a whole node.
                budget.note(name.len() + if self.all[unit].free.len() == 1 { 416 } else { 96 });
            }
            unit = self.all[unit].parent.map_or(home, |parent| self.all[parent].unit);
        }
        let owner = &mut self.all[owner];
        if owner.kind == ScopeKind::Class {
            owner.class_cells.extend(class_cell(name));
            owner.class_cells.sort_unstable();
            owner.class_cells.dedup();
        } else if let Some(symbol) = owner.symbols.get_mut(name) {
            symbol.usage |= usage::CAPTURED;
        }
    }
}

fn class_cell(name: &str) -> Option<&'static str> {
    [CLASS, CLASS_DICT, CONDITIONAL_ANNOTATIONS].into_iter().find(|&cell| cell == name)
}
