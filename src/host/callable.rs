//! The part of a host function that belongs to no interpreter.

use std::sync::Arc;

use pyweft_objects::prelude::*;

use super::annotation::{Annotator, Direction};
use super::body::Body;
use super::declaration::{Declaration, Fallback, Kind, Parameter};
use crate::convert::Data;

/// The special methods that have two operands, apart from their `__r*__` and `__i*__` forms.
const OPERATORS: &[&str] = &[
    "add", "and", "divmod", "eq", "floordiv", "ge", "gt", "le", "lshift", "lt", "matmul", "mod", "mul", "ne", "or",
    "pow", "rshift", "sub", "truediv", "xor",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Plain,
    /// The function binds to the instance on which it is looked up.
    Method,
    /// The function is `__new__`, so its first argument is the class.
    Constructor,
}

pub(crate) struct Callable {
    pub(super) module: String,
    /// As in `tax` or `Cart.add`. A constructor has its class's.
    pub(super) qualified_name: String,
    /// As in `shop.tax` or `Cart.add`.
    pub(super) dotted_name: String,
    pub(super) role: Role,
    pub(super) declaration: Arc<Declaration>,
    pub(super) body: Body,
}

impl Callable {
    pub(super) fn new(
        (module, class): (&str, Option<&str>),
        declaration: &Arc<Declaration>,
        role: Role,
        body: &Body,
    ) -> Callable {
        let name = &declaration.name;
        let (qualified_name, dotted_name) = match class {
            _ if role == Role::Constructor => (name.clone(), name.clone()),
            Some(class) => (format!("{class}.{name}"), format!("{class}.{name}")),
            None => (name.clone(), format!("{module}.{name}")),
        };
        let (module, declaration) = (module.to_owned(), Arc::clone(declaration));
        Callable { module, qualified_name, dotted_name, role, declaration, body: body.clone() }
    }

    /// What the error of a wrong call names the function.
    pub(crate) fn name(&self) -> &str {
        if self.declaration.parameters.is_some() { &self.qualified_name } else { &self.dotted_name }
    }

    /// The name of the closure's parameter at `index`, if the parameters have names.
    pub(crate) fn parameter_name(&self, index: usize) -> Option<&str> {
        let parameters = self.declaration.parameters.as_ref()?;
        let Some(index) = index.checked_sub(self.body.lists_receiver.into()) else { return Some("self") };
        parameters.get(index).map(|parameter| parameter.name.as_str())
    }

    pub(super) fn no_receiver(&self) -> Raised {
        type_error(format!("{}() needs an instance", self.name()))
    }

    pub(super) fn is_operator(&self) -> bool {
        let stem = self.declaration.name.strip_prefix("__").and_then(|name| name.strip_suffix("__")).unwrap_or("");
        let plain = stem.strip_prefix(['r', 'i']).unwrap_or(stem);
        self.role == Role::Method && (OPERATORS.contains(&stem) || OPERATORS.contains(&plain))
    }

    /// The parameters as Python code sees them: all annotated, and after any `self` or `cls`.
    pub(super) fn parameters(&self, annotator: &Annotator<'_>) -> Vec<Parameter> {
        let types: Vec<_> = self.body.declared_types().iter().map(|name| name()).collect();
        let mut parameters = self.declaration.parameters.clone().unwrap_or_else(|| unnamed(&types));
        for (parameter, rust) in parameters.iter_mut().zip(types) {
            parameter.annotation.get_or_insert_with(|| match parameter.kind {
                Kind::Args | Kind::Kwargs => annotator.item(rust),
                // A comparison for equality takes anything, since it gives `NotImplemented` for the rest.
                _ if self.is_operator() && matches!(&*self.declaration.name, "__eq__" | "__ne__") => {
                    "object".to_owned()
                }
                _ => annotator.annotate(rust, Direction::FromPython),
            });
        }
        let mut receiver = match self.role {
            Role::Plain => return parameters,
            Role::Method => "self".to_owned(),
            Role::Constructor => "cls".to_owned(),
        };
        while parameters.iter().any(|it| it.name == receiver) {
            receiver.push('_');
        }
        parameters.insert(0, Parameter::new(receiver, Kind::PositionalOnly));
        parameters
    }

    pub(super) fn returns(&self, annotator: &Annotator<'_>) -> String {
        self.declaration.returns.clone().unwrap_or_else(|| annotator.result(self.body.result_type))
    }
}

/// The parameters of a function that was given only a name.
fn unnamed(types: &[&str]) -> Vec<Parameter> {
    let mut parameters: Vec<_> =
        (1..=types.len()).map(|number| Parameter::new(format!("arg{number}"), Kind::PositionalOnly)).collect();
    // Keyword arguments arrive as one dict, which the last parameter takes if it is a map or a struct.
    let takes_keywords = types.last().is_some_and(|last| Annotator::may_be_mapping(last));
    for (index, (parameter, rust)) in parameters.iter_mut().zip(types).enumerate().rev() {
        parameter.default = match Annotator::is_option(rust) {
            true => Fallback::Value(Data::None),
            false if takes_keywords && index + 1 == types.len() => Fallback::Unstated,
            false => break,
        };
    }
    let keywords = Parameter { annotation: Some("typing.Any".to_owned()), ..Parameter::new("keywords", Kind::Kwargs) };
    parameters.extend(takes_keywords.then_some(keywords));
    parameters
}
