//! Ways to look at nodes that several passes share.

use super::{Arg, Arguments, Expr, ExprKind, Mod, Pattern, PatternKind, Stmt, StmtKind, TypeParam, TypeParamKind};
use crate::bytecode::Constant;

impl Expr {
    /// Shows `visit` each expression directly inside this one, whichever scope it runs in.
    pub(crate) fn try_children<'a, E>(&'a self, visit: &mut dyn FnMut(&'a Expr) -> Result<(), E>) -> Result<(), E> {
        use ExprKind::*;
        let mut each = |children: &mut dyn Iterator<Item = &'a Expr>| {
            for child in children {
                visit(child)?;
            }
            Ok(())
        };
        let clauses = |generators: &'a [super::Comprehension]| {
            generators.iter().flat_map(|clause| [&clause.target, &clause.iter].into_iter().chain(&clause.ifs))
        };
        match &self.kind {
            BoolOp { values: items, .. }
            | Set { elts: items }
            | JoinedStr { values: items }
            | TemplateStr { values: items }
            | List { elts: items, .. }
            | Tuple { elts: items, .. } => each(&mut items.iter()),
            NamedExpr { value: first, target: second }
            | BinOp { left: first, right: second, .. }
            | Subscript { value: first, slice: second, .. } => each(&mut [&**first, second].into_iter()),
            UnaryOp { operand: value, .. }
            | Await { value }
            | YieldFrom { value }
            | Attribute { value, .. }
            | Starred { value, .. } => each(&mut std::iter::once(&**value)),
            Yield { value } => each(&mut value.as_deref().into_iter()),
            Lambda { args, body } => each(&mut args.all_defaults().chain([&**body])),
            IfExp { test, body, orelse } => each(&mut [&**test, body, orelse].into_iter()),
            Dict { keys, values } => each(&mut keys.iter().flatten().chain(values)),
            ListComp { elt, generators } | SetComp { elt, generators } | GeneratorExp { elt, generators } => {
                each(&mut clauses(generators).chain([&**elt]))
            }
            DictComp { key, value, generators } => each(&mut clauses(generators).chain([&**key, value])),
            Compare { left, comparators, .. } => each(&mut std::iter::once(&**left).chain(comparators)),
            Call { func, args, keywords } => {
                each(&mut std::iter::once(&**func).chain(args).chain(keywords.iter().map(|keyword| &keyword.value)))
            }
            FormattedValue { value, format_spec, .. } | Interpolation { value, format_spec, .. } => {
                each(&mut std::iter::once(&**value).chain(format_spec.as_deref()))
            }
            Slice { lower, upper, step } => each(&mut [lower, upper, step].into_iter().filter_map(Option::as_deref)),
            Constant { .. } | Name { .. } => Ok(()),
        }
    }

    pub(crate) fn name(&self) -> Option<&str> {
        if let ExprKind::Name { id, .. } = &self.kind { Some(id) } else { None }
    }

    pub(crate) fn is_starred(&self) -> bool {
        matches!(self.kind, ExprKind::Starred { .. })
    }

    /// The items of a list or tuple display.
    pub(crate) fn items(&self) -> Option<&[Expr]> {
        if let ExprKind::List { elts, .. } | ExprKind::Tuple { elts, .. } = &self.kind { Some(elts) } else { None }
    }
}

impl Mod {
    pub(crate) fn statements(&self) -> &[Stmt] {
        if let Mod::Module { body, .. } | Mod::Interactive { body } = self { body } else { &[] }
    }
}

impl Stmt {
    /// The text of a statement that is only a string, as a docstring is.
    pub(crate) fn bare_string(&self) -> Option<&[u8]> {
        let StmtKind::Expr { value } = &self.kind else { return None };
        if let ExprKind::Constant { value: Constant::Str(text), .. } = &value.kind { Some(text) } else { None }
    }
}

impl Arguments {
    /// In the order of their registers.
    pub(crate) fn parameters(&self) -> impl Iterator<Item = &Arg> {
        self.posonlyargs.iter().chain(&self.args).chain(&self.kwonlyargs).chain(&self.vararg).chain(&self.kwarg)
    }

    /// In the order of `__annotations__`.
    pub(crate) fn annotations(&self) -> impl Iterator<Item = (&str, &Expr)> {
        let all = self.args.iter().chain(&self.posonlyargs).chain(&self.vararg).chain(&self.kwonlyargs);
        all.chain(&self.kwarg).filter_map(|parameter| Some((&*parameter.arg, parameter.annotation.as_deref()?)))
    }

    pub(crate) fn all_defaults(&self) -> impl Iterator<Item = &Expr> {
        self.defaults.iter().chain(self.kw_defaults.iter().flatten())
    }
}

impl TypeParam {
    /// The name, the bound and the default.
    pub(crate) fn parts(&self) -> (&str, Option<&Expr>, Option<&Expr>) {
        match &self.kind {
            TypeParamKind::TypeVar { name, bound, default_value } => (name, bound.as_deref(), default_value.as_deref()),
            TypeParamKind::ParamSpec { name, default_value } | TypeParamKind::TypeVarTuple { name, default_value } => {
                (name, None, default_value.as_deref())
            }
        }
    }
}

impl Pattern {
    pub(crate) fn children(&self) -> impl Iterator<Item = &Pattern> {
        let (first, second): (&[Pattern], &[Pattern]) = match &self.kind {
            PatternKind::MatchSequence { patterns }
            | PatternKind::MatchMapping { patterns, .. }
            | PatternKind::MatchOr { patterns } => (patterns, &[]),
            PatternKind::MatchClass { patterns, kwd_patterns, .. } => (patterns, kwd_patterns),
            PatternKind::MatchAs { pattern: Some(pattern), .. } => (std::slice::from_ref(pattern), &[]),
            _ => (&[], &[]),
        };
        first.iter().chain(second)
    }

    pub(crate) fn expressions(&self) -> &[Expr] {
        match &self.kind {
            PatternKind::MatchValue { value } | PatternKind::MatchClass { cls: value, .. } => {
                std::slice::from_ref(value)
            }
            PatternKind::MatchMapping { keys, .. } => keys,
            _ => &[],
        }
    }

    /// The name that this node itself binds.
    pub(crate) fn capture(&self) -> Option<&str> {
        match &self.kind {
            PatternKind::MatchStar { name }
            | PatternKind::MatchAs { name, .. }
            | PatternKind::MatchMapping { rest: name, .. } => name.as_deref(),
            _ => None,
        }
    }
}
