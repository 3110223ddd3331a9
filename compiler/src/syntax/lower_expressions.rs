//! Turns the parser's expressions into ours.

use dashu_int::UBig;
use ruff_python_ast as ruff;
use ruff_text_size::Ranged;

use super::lower::Lowering;
use crate::ast::{BoolOp, CmpOp, Comprehension, Context, Expr, ExprKind, Keyword, Operator, UnaryOp};
use crate::budget::PER_BLOCK;
use crate::bytecode::Constant;
use crate::error::{Result, SyntaxError};

macro_rules! same_variants {
    ($($name:ident: $($variant:ident)*;)*) => {$(
        impl From<ruff::$name> for $name {
            fn from(theirs: ruff::$name) -> Self {
                match theirs {
                    $(ruff::$name::$variant => Self::$variant,)*
                }
            }
        }
    )*};
}

same_variants! {
    BoolOp: And Or;
    Operator: Add Sub Mult MatMult Div Mod Pow LShift RShift BitOr BitXor BitAnd FloorDiv;
    UnaryOp: Invert Not UAdd USub;
    CmpOp: Eq NotEq Lt LtE Gt GtE Is IsNot In NotIn;
}

fn context(theirs: ruff::ExprContext) -> Context {
    match theirs {
        ruff::ExprContext::Store => Context::Store,
        ruff::ExprContext::Del => Context::Del,
        _ => Context::Load,
    }
}

impl Lowering<'_> {
    pub fn child(&mut self, expr: &ruff::Expr) -> Result<Box<Expr>> {
        self.source.budget.take(size_of::<Expr>() + PER_BLOCK)?;
        self.expression(expr).map(Box::new)
    }

    pub fn optional(&mut self, expr: &Option<Box<ruff::Expr>>) -> Result<Option<Box<Expr>>> {
        expr.as_deref().map(|expr| self.child(expr)).transpose()
    }

    pub fn expressions(&mut self, exprs: &[ruff::Expr]) -> Result<Vec<Expr>> {
        self.each(exprs, Self::expression)
    }

    pub fn expression(&mut self, expr: &ruff::Expr) -> Result<Expr> {
        Ok(Expr { kind: self.nested(|this| this.expression_kind(expr))?, span: self.span(expr) })
    }

    fn expression_kind(&mut self, expr: &ruff::Expr) -> Result<ExprKind> {
        use {ExprKind as E, ruff::Expr as R};
        let constant = |value| E::Constant { value, kind: None };
        Ok(match expr {
            R::BoolOp(node) => E::BoolOp { op: node.op.into(), values: self.expressions(&node.values)? },
            R::Named(node) => E::NamedExpr { target: self.child(&node.target)?, value: self.child(&node.value)? },
            R::BinOp(node) => {
                E::BinOp { left: self.child(&node.left)?, op: node.op.into(), right: self.child(&node.right)? }
            }
            R::UnaryOp(node) => E::UnaryOp { op: node.op.into(), operand: self.child(&node.operand)? },
            R::Lambda(node) => E::Lambda {
                args: self.parameters(node.parameters.as_deref().unwrap_or(&ruff::Parameters::default()))?,
                body: self.child(&node.body)?,
            },
            R::If(node) => E::IfExp {
                body: self.child(&node.body)?,
                test: self.child(&node.test)?,
                orelse: self.child(&node.orelse)?,
            },
            R::Dict(node) => {
                let items = self.each(&node.items, |this, item| {
                    Ok((item.key.as_ref().map(|key| this.expression(key)).transpose()?, this.expression(&item.value)?))
                })?;
                self.source.budget.take(size_of_val(&*items))?;
                let (keys, values) = items.into_iter().unzip();
                self.source.budget.release(2 * node.items.len() * size_of::<Expr>());
                E::Dict { keys, values }
            }
            R::Set(node) => E::Set { elts: self.expressions(&node.elts)? },
            R::ListComp(node) => {
                E::ListComp { elt: self.child(&node.elt)?, generators: self.clauses(&node.generators)? }
            }
            R::SetComp(node) => E::SetComp { elt: self.child(&node.elt)?, generators: self.clauses(&node.generators)? },
            R::DictComp(ruff::ExprDictComp { key: Some(key), value, generators, .. }) => {
                E::DictComp { key: self.child(key)?, value: self.child(value)?, generators: self.clauses(generators)? }
            }
            R::Generator(node) => {
                E::GeneratorExp { elt: self.child(&node.elt)?, generators: self.clauses(&node.generators)? }
            }
            R::Await(node) => E::Await { value: self.child(&node.value)? },
            R::Yield(node) => E::Yield { value: self.optional(&node.value)? },
            R::YieldFrom(node) => E::YieldFrom { value: self.child(&node.value)? },
            R::Compare(node) => E::Compare {
                left: self.child(&node.left)?,
                ops: node.ops.iter().map(|&op| op.into()).collect(),
                comparators: self.expressions(&node.comparators)?,
            },
            R::Call(node) => {
                let func = self.child(&node.func)?;
                let (args, keywords) = self.arguments(&node.arguments, true)?;
                E::Call { func, args, keywords }
            }
            R::FString(node) => self.formatted_string(node)?,
            R::TString(node) => self.template_string(node)?,
            R::StringLiteral(node) => self.plain_string(node)?,
            R::BytesLiteral(node) => constant(Constant::Bytes(self.literals(node.value.iter().map(Ranged::range))?)),
            R::NumberLiteral(node) => constant(self.number(node)?),
            R::BooleanLiteral(node) => constant(Constant::Bool(node.value)),
            R::NoneLiteral(_) => constant(Constant::None),
            R::EllipsisLiteral(_) => constant(Constant::Ellipsis),
            R::Attribute(node) => E::Attribute {
                value: self.child(&node.value)?,
                attr: self.identifier(&node.attr),
                ctx: context(node.ctx),
            },
            R::Subscript(node) => E::Subscript {
                value: self.child(&node.value)?,
                slice: self.child(&node.slice)?,
                ctx: context(node.ctx),
            },
            R::Starred(node) => E::Starred { value: self.child(&node.value)?, ctx: context(node.ctx) },
            R::Name(node) => E::Name { id: self.identifier(&node.id), ctx: context(node.ctx) },
            R::List(node) => E::List { elts: self.expressions(&node.elts)?, ctx: context(node.ctx) },
            R::Tuple(node) => E::Tuple { elts: self.expressions(&node.elts)?, ctx: context(node.ctx) },
            R::Slice(node) => E::Slice {
                lower: self.optional(&node.lower)?,
                upper: self.optional(&node.upper)?,
                step: self.optional(&node.step)?,
            },
            R::DictComp(_) | R::IpyEscapeCommand(_) => return Err(SyntaxError::at(self.span(expr), "invalid syntax")),
        })
    }

    fn clauses(&mut self, clauses: &[ruff::Comprehension]) -> Result<Vec<Comprehension>> {
        self.each(clauses, |this, clause| {
            let (target, iter) = (this.expression(&clause.target)?, this.expression(&clause.iter)?);
            Ok(Comprehension { target, iter, ifs: this.expressions(&clause.ifs)?, is_async: clause.is_async.into() })
        })
    }

    pub fn arguments(&mut self, arguments: &ruff::Arguments, is_call: bool) -> Result<(Vec<Expr>, Vec<Keyword>)> {
        let mut args = self.expressions(&arguments.args)?;
        if let [ruff::Expr::Generator(generator)] = &arguments.args[..]
            && !generator.parenthesized
        {
            if !is_call {
                return Err(SyntaxError::at(self.span(&generator.generators[0]), "invalid syntax"));
            }
            args[0].span = self.span(arguments);
        }
        let keywords = self.each(&arguments.keywords, |this, keyword| {
            let arg = keyword.arg.as_ref().map(|name| this.identifier(name));
            Ok(Keyword { arg, value: this.expression(&keyword.value)?, span: this.span(keyword) })
        })?;
        Ok((args, keywords))
    }

    fn number(&self, node: &ruff::ExprNumberLiteral) -> Result<Constant> {
        let integer = match &node.value {
            ruff::Number::Float(value) => return Ok(Constant::Float(*value)),
            ruff::Number::Complex { real, imag } => return Ok(Constant::Complex(*real, *imag)),
            ruff::Number::Int(integer) => integer,
        };
        if let Some(small) = integer.as_i64() {
            return Ok(Constant::Int(small));
        }
        self.source.budget.take(4 * node.range.len().to_usize())?;
        let digits = self.source.text[node.range].to_ascii_lowercase().replace('_', "");
        let (count, limit) = (digits.len(), self.options.max_int_digits);
        if limit != 0 && count > limit && !digits.starts_with('0') {
            let mut error = SyntaxError::at(
                self.span(node),
                format!(
                    "Exceeds the limit ({limit} digits) for integer string conversion: value has {count} digits; use \
                     sys.set_int_max_str_digits() to increase the limit - Consider hexadecimal for huge integer \
                     literals to avoid decimal conversion limits."
                ),
            );
            (error.offset, error.end_offset) = (0, 0);
            return Err(error);
        }
        let parsed = UBig::from_str_with_radix_prefix(&digits);
        let (value, _) = parsed.map_err(|_| SyntaxError::at(self.span(node), "invalid decimal literal"))?;
        Ok(Constant::integer(value.into()))
    }
}
