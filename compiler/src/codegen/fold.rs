//! Works out expressions made of constants.

use dashu_int::IBig;

use super::unit::Unit;
use crate::ast::{Context, Expr, ExprKind, Operator, UnaryOp};
use crate::bytecode::Constant;

/// Longer results are built at run time rather than stored.
const MAX_FOLDED_LENGTH: usize = 4096;

impl Unit<'_, '_> {
    pub fn fold(&self, expr: &Expr) -> Option<Constant> {
        self.shared.budget.step().ok()?;
        match &expr.kind {
            ExprKind::Constant { value, .. } => Some(value.clone()),
            ExprKind::Name { id, .. } if id == "__debug__" => Some(Constant::Bool(self.shared.optimize == 0)),
            ExprKind::Tuple { elts, ctx: Context::Load } => self.fold_all(elts).map(Constant::Tuple),
            ExprKind::JoinedStr { values } if values.is_empty() => Some(Constant::text("")),
            ExprKind::JoinedStr { values } if values.len() == 1 => self.fold(&values[0]),
            ExprKind::UnaryOp { op, operand } => unary(*op, self.fold(operand)?),
            ExprKind::BinOp { left, op, right } => {
                // Long chains lean left, so the right side fails sooner.
                let right = self.fold(right)?;
                binary(self.fold(left)?, *op, right)
            }
            ExprKind::Slice { lower, upper, step } => {
                let part = |part: &Option<Box<Expr>>| part.as_deref().map_or(Some(Constant::None), |it| self.fold(it));
                Some(Constant::Slice(Box::new([part(lower)?, part(upper)?, part(step)?])))
            }
            _ => None,
        }
    }

    pub fn fold_all(&self, items: &[Expr]) -> Option<Vec<Constant>> {
        items.iter().map(|item| self.fold(item)).collect()
    }

    /// As `fold`, where a display is only searched or looped over, so that it need not be mutable.
    pub fn fold_collection(&self, expr: &Expr) -> Option<Constant> {
        match &expr.kind {
            ExprKind::List { elts, .. } => self.fold_all(elts).map(Constant::Tuple),
            ExprKind::Set { elts } => self.fold_all(elts).map(Constant::FrozenSet),
            _ => None,
        }
    }
}

fn unary(op: UnaryOp, value: Constant) -> Option<Constant> {
    use Constant::{BigInt, Bool, Complex, Float, Int};
    Some(match (op, value) {
        (UnaryOp::Not, value) => Bool(!value.is_true()),
        (UnaryOp::UAdd, value @ (Int(_) | BigInt(_) | Float(_) | Complex(..))) => value,
        (UnaryOp::Invert, Int(value)) => Int(!value),
        (UnaryOp::USub, Int(value)) => Constant::integer(-IBig::from(value)),
        (UnaryOp::USub, BigInt(bytes)) => Constant::integer(-IBig::from_le_bytes(&bytes)),
        (UnaryOp::USub, Float(value)) => Float(-value),
        (UnaryOp::USub, Complex(real, imaginary)) => Complex(-real, -imaginary),
        _ => return None,
    })
}

/// A number that a float holds exactly.
pub(super) fn exact_float(value: &Constant) -> Option<f64> {
    match *value {
        Constant::Float(value) => Some(value),
        Constant::Int(value) if value.unsigned_abs() <= 1 << 53 => Some(value as f64),
        _ => None,
    }
}

fn binary(left: Constant, op: Operator, right: Constant) -> Option<Constant> {
    use Constant::{Bytes, Complex, Float, Int, Str};
    let joined =
        |left: &[u8], right: &[u8]| (left.len() + right.len() <= MAX_FOLDED_LENGTH).then(|| [left, right].concat());
    Some(match (&left, op, &right) {
        (Int(left), _, Int(right)) if op != Operator::Div => {
            Constant::integer(integer((*left).into(), op, (*right).into())?.into())
        }
        (Str(left), Operator::Add, Str(right)) => Str(joined(left, right)?),
        (Bytes(left), Operator::Add, Bytes(right)) => Bytes(joined(left, right)?),
        (_, Operator::Add, Complex(real, imaginary)) => Complex(exact_float(&left)? + real, *imaginary),
        (_, Operator::Sub, Complex(real, imaginary)) => Complex(exact_float(&left)? - real, -imaginary),
        _ => {
            let (left, right) = (exact_float(&left)?, exact_float(&right)?);
            let result = match op {
                Operator::Add => left + right,
                Operator::Sub => left - right,
                Operator::Mult => left * right,
                Operator::Div => left / right,
                _ => return None,
            };
            result.is_finite().then_some(Float(result))?
        }
    })
}

fn integer(left: i128, op: Operator, right: i128) -> Option<i128> {
    match op {
        Operator::Add => Some(left + right),
        Operator::Sub => Some(left - right),
        Operator::Mult => Some(left * right),
        Operator::FloorDiv if right > 0 => Some(left.div_euclid(right)),
        Operator::Mod if right > 0 => Some(left.rem_euclid(right)),
        Operator::Pow => left.checked_pow(right.try_into().ok()?),
        Operator::LShift => left.checked_mul(2_i128.checked_pow(right.try_into().ok()?)?),
        Operator::RShift => left.checked_shr(right.try_into().ok()?),
        Operator::BitAnd => Some(left & right),
        Operator::BitOr => Some(left | right),
        Operator::BitXor => Some(left ^ right),
        _ => None,
    }
}
