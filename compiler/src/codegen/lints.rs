//! Warnings about expressions that are sure to be mistakes.

use super::unit::Unit;
use crate::ast::{CmpOp, Expr, ExprKind};
use crate::bytecode::{Constant, Span};

const MISSED_COMMA: &str = "perhaps you missed a comma?";

/// The type of the expression's value, where the syntax shows it.
fn evident_type(expr: &Expr) -> Option<&'static str> {
    use ExprKind as E;
    Some(match &expr.kind {
        E::Constant { value, .. } => value.type_name(),
        E::Tuple { .. } => "tuple",
        E::List { .. } | E::ListComp { .. } => "list",
        E::Dict { .. } | E::DictComp { .. } => "dict",
        E::Set { .. } | E::SetComp { .. } => "set",
        E::GeneratorExp { .. } => "generator",
        E::Lambda { .. } => "function",
        E::TemplateStr { .. } | E::Interpolation { .. } => "string.templatelib.Template",
        E::JoinedStr { .. } | E::FormattedValue { .. } => "str",
        _ => return None,
    })
}

impl Unit<'_, '_> {
    pub fn lint_call(&self, callee: &Expr) {
        if let Some(kind) = evident_type(callee).filter(|&kind| kind != "function") {
            self.warn(callee.span, format!("'{kind}' object is not callable; {MISSED_COMMA}"));
        }
    }

    pub fn lint_subscript(&self, object: &Expr, key: &Expr) {
        let message = match (evident_type(object), evident_type(key)) {
            (Some(kind @ ("str" | "bytes" | "tuple" | "list")), Some(key)) if !matches!(key, "int" | "bool") => {
                format!("{kind} indices must be integers or slices, not {key}; {MISSED_COMMA}")
            }
            (None | Some("str" | "bytes" | "tuple" | "list" | "dict"), _) => return,
            (Some(kind), _) => format!("'{kind}' object is not subscriptable; {MISSED_COMMA}"),
        };
        self.warn(object.span, message);
    }

    pub fn lint_comparison(&self, first: &Expr, ops: &[CmpOp], others: &[Expr], span: Span) {
        let literal =
            |expr| self.fold(expr).filter(|it| !matches!(it, Constant::None | Constant::Bool(_) | Constant::Ellipsis));
        for ((left, op), right) in std::iter::once(first).chain(others).zip(ops).zip(others) {
            let (used, meant) = match op {
                CmpOp::Is => ("is", "=="),
                CmpOp::IsNot => ("is not", "!="),
                _ => continue,
            };
            if let Some(literal) = literal(left).or_else(|| literal(right)) {
                return self.warn(
                    span,
                    format!("\"{used}\" with '{}' literal. Did you mean \"{meant}\"?", literal.type_name()),
                );
            }
        }
    }
}
