//! Walks statements, opening scopes and noting how each uses its names.

use std::borrow::Cow;

use super::{
    Binding, CLASS_DICT, CONDITIONAL_ANNOTATIONS, MODULE, Role, Scope, ScopeId, ScopeKind, Scopes, Symbol, usage,
};
use crate::ALLOW_TOP_LEVEL_AWAIT;
use crate::ast::{
    Alias, Arguments, ExceptHandlerKind, Expr, ExprKind, Keyword, Mod, Pattern, PatternKind, Stmt, StmtKind, TypeParam,
    TypeParamKind,
};
use crate::budget::Budget;
use crate::bytecode::{Span, flags};
use crate::error::{Result, SyntaxError};

/// Each with the slack of the tables that hold it.
const BYTES_PER_SCOPE: usize = 2 * size_of::<Scope<'_>>() + 256;
const BYTES_PER_SYMBOL: usize = 2 * size_of::<(Cow<'_, str>, Symbol)>() + 40;

/// Where the walk is within the current scope.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    pub scope: ScopeId,
    pub conditional: bool,
    pub in_iterable: bool,
    pub in_loop_target: bool,
}

pub(super) struct Collector<'a> {
    pub scopes: Scopes<'a>,
    pub place: Place,
    pub flags: u32,
    pub budget: &'a Budget<'a>,
}

pub(crate) fn analyze<'a>(tree: &'a Mod, flags: u32, budget: &'a Budget<'a>) -> Result<Scopes<'a>> {
    let scopes = Scopes { all: Vec::new(), by_node: Default::default() };
    let mut collector = Collector { scopes, place: Place::default(), flags, budget };
    collector.open(tree, Role::Body, ScopeKind::Module, "top", Span::NONE);
    match tree {
        Mod::Module { body, .. } | Mod::Interactive { body } => collector.body(body)?,
        Mod::Expression { body } => collector.expression(body)?,
        Mod::FunctionType { .. } => return Err(SyntaxError::at(Span::default(), "a function type cannot be compiled")),
    }
    collector.scopes.resolve(budget)?;
    Ok(collector.scopes)
}

pub(super) fn check_assignable(name: &str, span: Span) -> Result<()> {
    if name == "__debug__" { Err(SyntaxError::at(span, "cannot assign to __debug__")) } else { Ok(()) }
}

impl<'a> Collector<'a> {
    pub fn current(&mut self) -> &mut Scope<'a> {
        &mut self.scopes.all[self.place.scope]
    }

    /// Makes a scope inside the current one.
    pub fn open<T>(&mut self, node: &T, role: Role, kind: ScopeKind, name: &'a str, span: Span) -> ScopeId {
        self.budget.note(BYTES_PER_SCOPE);
        let id = self.scopes.all.len();
        let outer = self.scopes.all.get(self.place.scope);
        let inlined = matches!(kind, ScopeKind::Comprehension(_)) && outer.is_some_and(|it| it.visible_class.is_none());
        let mut scope = Scope {
            kind,
            name,
            line: span.line,
            parent: outer.map(|_| self.place.scope),
            unit: outer.filter(|_| inlined).map_or(id, |outer| outer.unit),
            symbols: Default::default(),
            inlined: Vec::new(),
            free: Default::default(),
            class_cells: Vec::new(),
            is_generator: kind == ScopeKind::Generator,
            is_coroutine: false,
            is_nested: outer.is_some_and(|outer| outer.is_nested || outer.has_variables()),
            visible_class: None,
            is_discarded: outer.is_some_and(|outer| outer.is_discarded),
            annotated: Vec::new(),
            annotation_scope: None,
            class_name: outer.and_then(|outer| outer.class_name),
            mangled_only: outer.filter(|_| kind != ScopeKind::Class).and_then(|outer| outer.mangled_only),
        };
        if let Some(outer) = outer.filter(|_| scope.is_for_types()) {
            scope.visible_class = if outer.kind == ScopeKind::Class { scope.parent } else { outer.visible_class };
        }
        let (unit, sees_class) = (scope.unit, scope.visible_class.is_some());
        self.scopes.all.push(scope);
        self.scopes.by_node.insert((std::ptr::from_ref(node).addr(), role), id);
        if inlined {
            self.scopes.all[unit].inlined.push(id);
        }
        if matches!(kind, ScopeKind::Annotations | ScopeKind::LazyValue(_)) {
            self.symbol(id, ".format".into()).usage = usage::PARAMETER;
        }
        if sees_class {
            self.symbol(id, CLASS_DICT.into()).usage = usage::READ;
        }
        id
    }

    pub fn inside(&mut self, scope: ScopeId, walk: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.at(Place { scope, in_iterable: self.place.in_iterable, ..Place::default() }, walk)
    }

    pub fn at(&mut self, place: Place, walk: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let outer = std::mem::replace(&mut self.place, place);
        walk(self)?;
        self.place = outer;
        Ok(())
    }

    pub fn symbol(&mut self, scope: ScopeId, name: Cow<'a, str>) -> &mut Symbol {
        let unused = Symbol { usage: 0, binding: Binding::Implicit, declared: None };
        let bytes = BYTES_PER_SYMBOL + if let Cow::Owned(mangled) = &name { mangled.capacity() } else { 0 };
        self.scopes.all[scope].symbols.entry(name).or_insert_with(|| {
            self.budget.note(bytes);
            unused
        })
    }

    pub fn note(&mut self, name: &'a str, how: u16, span: Span) -> Result<()> {
        self.budget.step()?;
        if how & usage::BOUND != 0 {
            check_assignable(name, span)?;
        }
        let Place { scope, in_loop_target, .. } = self.place;
        let mangled = self.current().mangle(name);
        if how & usage::GLOBAL != 0 {
            self.symbol(MODULE, mangled.clone()).usage |= usage::GLOBAL;
        }
        let symbol = self.symbol(scope, mangled);
        let before = symbol.usage;
        symbol.usage |= how | if in_loop_target && how & usage::ASSIGNED != 0 { usage::ITERATED } else { 0 };
        if how & (usage::GLOBAL | usage::NONLOCAL) != 0 {
            symbol.declared.get_or_insert(span);
        }
        let message = if before & how & usage::PARAMETER != 0 {
            format!("duplicate argument '{name}' in function definition")
        } else if before & how & usage::TYPE_PARAMETER != 0 {
            format!("duplicate type parameter '{name}'")
        } else if symbol.usage & usage::ITERATED != 0 && symbol.declared.is_some() {
            format!("comprehension inner loop cannot rebind assignment expression target '{name}'")
        } else {
            return Ok(());
        };
        Err(SyntaxError::at(span, message))
    }

    fn usage_of(&mut self, name: &str) -> u16 {
        let scope = self.current();
        scope.usage(&scope.mangle(name))
    }

    fn body(&mut self, body: &'a [Stmt]) -> Result<()> {
        body.iter().try_for_each(|statement| self.statement(statement))
    }

    fn branches(&mut self, branches: &[&'a [Stmt]]) -> Result<()> {
        self.at(Place { conditional: true, ..self.place }, |this| branches.iter().try_for_each(|body| this.body(body)))
    }

    fn statement(&mut self, statement: &'a Stmt) -> Result<()> {
        use StmtKind as S;
        self.budget.step()?;
        let span = statement.span;
        match &statement.kind {
            S::FunctionDef { name, args, body, decorator_list, returns, type_params, .. }
            | S::AsyncFunctionDef { name, args, body, decorator_list, returns, type_params, .. } => {
                self.note(name, usage::ASSIGNED, span)?;
                self.expressions(args.all_defaults().chain(decorator_list))?;
                self.generic(statement, name, type_params, |this| {
                    this.signature(statement, args, returns.as_deref())?;
                    let scope = this.open(statement, Role::Body, ScopeKind::Function, name, span);
                    this.scopes.all[scope].is_coroutine = matches!(statement.kind, S::AsyncFunctionDef { .. });
                    this.inside(scope, |this| this.parameters(args).and_then(|()| this.body(body)))
                })
            }
            S::ClassDef { name, bases, keywords, body, decorator_list, type_params } => {
                self.note(name, usage::ASSIGNED, span)?;
                self.expressions(decorator_list)?;
                self.generic(statement, name, type_params, |this| {
                    this.expressions(bases)?;
                    this.keywords(keywords)?;
                    let scope = this.open(statement, Role::Body, ScopeKind::Class, name, span);
                    this.scopes.all[scope].class_name = Some(name);
                    if !type_params.is_empty() {
                        this.symbol(scope, "__type_params__".into()).usage = usage::ASSIGNED;
                        this.symbol(scope, ".type_params".into()).usage = usage::READ;
                    }
                    this.inside(scope, |this| this.body(body))
                })
            }
            S::TypeAlias { name, type_params, value } => {
                self.expression(name)?;
                let name = name.name().unwrap_or_default();
                self.generic(statement, name, type_params, |this| this.lazy_value(name, value, "a type alias"))
            }
            S::Return { value } => self.expressions(value.as_deref()),
            S::Delete { targets } => self.expressions(targets),
            S::Assign { targets, value, .. } => self.expressions(targets.iter().chain([&**value])),
            S::AugAssign { target, value, .. } => self.expressions([&**target, value]),
            S::AnnAssign { target, annotation, value, simple } => {
                self.annotated_assignment(statement, target, annotation, *simple != 0, value.is_some())?;
                self.expressions(value.as_deref())
            }
            S::For { target, iter, body, orelse, .. } | S::AsyncFor { target, iter, body, orelse, .. } => {
                if let S::AsyncFor { .. } = statement.kind {
                    self.require_coroutine("'async for' outside async function", span)?;
                }
                self.expressions([&**target, iter])?;
                self.branches(&[body, orelse])
            }
            S::While { test, body, orelse } | S::If { test, body, orelse } => {
                self.expression(test)?;
                self.branches(&[body, orelse])
            }
            S::With { items, body, .. } | S::AsyncWith { items, body, .. } => {
                if let S::AsyncWith { .. } = statement.kind {
                    self.require_coroutine("'async with' outside async function", span)?;
                }
                for item in items {
                    self.expressions([&item.context_expr].into_iter().chain(item.optional_vars.as_deref()))?;
                }
                self.branches(&[body])
            }
            S::Match { subject, cases } => {
                self.expression(subject)?;
                cases.iter().try_for_each(|case| {
                    self.pattern(&case.pattern)?;
                    self.expressions(case.guard.as_deref())?;
                    self.branches(&[&case.body])
                })
            }
            S::Raise { exc, cause } => self.expressions(exc.as_deref().into_iter().chain(cause.as_deref())),
            S::Try { body, handlers, orelse, finalbody } | S::TryStar { body, handlers, orelse, finalbody } => {
                self.branches(&[body])?;
                for handler in handlers {
                    let ExceptHandlerKind::ExceptHandler { r#type: class, name, body } = &handler.kind;
                    self.expressions(class.as_deref())?;
                    name.iter().try_for_each(|name| self.note(name, usage::ASSIGNED, handler.span))?;
                    self.branches(&[body])?;
                }
                self.branches(&[orelse, finalbody])
            }
            S::Assert { test, msg } => self.expressions([&**test].into_iter().chain(msg.as_deref())),
            S::Import { names } | S::ImportFrom { names, .. } => names.iter().try_for_each(|alias| self.alias(alias)),
            S::Global { names } => names.iter().try_for_each(|name| self.declare(name, usage::GLOBAL, "global", span)),
            S::Nonlocal { names } => {
                names.iter().try_for_each(|name| self.declare(name, usage::NONLOCAL, "nonlocal", span))
            }
            S::Expr { value } => self.expression(value),
            S::Pass | S::Break | S::Continue => Ok(()),
        }
    }

    pub fn awaits_at_top_level(&self) -> bool {
        self.flags & ALLOW_TOP_LEVEL_AWAIT != 0 && self.place.scope == MODULE
    }

    pub fn require_coroutine(&mut self, message: &str, span: Span) -> Result<()> {
        self.current().is_coroutine |= self.awaits_at_top_level();
        if self.current().is_coroutine { Ok(()) } else { Err(SyntaxError::at(span, message)) }
    }

    fn declare(&mut self, name: &'a str, how: u16, keyword: &str, span: Span) -> Result<()> {
        let before = self.usage_of(name);
        let message = if before & usage::PARAMETER != 0 {
            format!("name '{name}' is parameter and {keyword}")
        } else if before & usage::READ != 0 {
            format!("name '{name}' is used prior to {keyword} declaration")
        } else if before & usage::ANNOTATED != 0 {
            format!("annotated name '{name}' can't be {keyword}")
        } else if before & usage::ASSIGNED != 0 {
            format!("name '{name}' is assigned to before {keyword} declaration")
        } else {
            return self.note(name, how, span);
        };
        Err(SyntaxError::at(span, message))
    }

    fn alias(&mut self, alias: &'a Alias) -> Result<()> {
        let name = alias.asname.as_ref().unwrap_or(&alias.name);
        match name.split('.').next().unwrap_or(name) {
            "*" if self.place.scope == MODULE => Ok(()),
            "*" => Err(SyntaxError::at(alias.span, "import * only allowed at module level")),
            name => self.note(name, usage::IMPORTED, alias.span),
        }
    }

    pub fn parameters(&mut self, args: &'a Arguments) -> Result<()> {
        args.parameters().try_for_each(|parameter| self.note(&parameter.arg, usage::PARAMETER, parameter.span))
    }

    pub fn keywords(&mut self, keywords: &'a [Keyword]) -> Result<()> {
        keywords.iter().try_for_each(|keyword| {
            check_assignable(keyword.arg.as_deref().unwrap_or(""), keyword.span)?;
            self.expression(&keyword.value)
        })
    }

    /// Walks annotations. If they never run, their names count in a scope that nothing uses.
    fn annotations(&mut self, scope: ScopeId, evaluated: bool, all: impl IntoIterator<Item = &'a Expr>) -> Result<()> {
        let scope =
            if evaluated { scope } else { self.open(&(), Role::Annotations, ScopeKind::Annotations, "", Span::NONE) };
        self.scopes.all[scope].is_discarded |= !evaluated;
        self.inside(scope, |this| this.expressions(all))
    }

    fn signature(&mut self, statement: &'a Stmt, args: &'a Arguments, returns: Option<&'a Expr>) -> Result<()> {
        let mut all = args.annotations().map(|(_, annotation)| annotation).chain(returns).peekable();
        if all.peek().is_none() {
            return Ok(());
        }
        let scope = self.open(statement, Role::Annotations, ScopeKind::Annotations, "__annotate__", statement.span);
        self.annotations(scope, self.flags & flags::FUTURE_ANNOTATIONS == 0, all)
    }

    fn annotated_assignment(
        &mut self,
        statement: &'a Stmt,
        target: &'a Expr,
        annotation: &'a Expr,
        simple: bool,
        has_value: bool,
    ) -> Result<()> {
        let owner = self.place.scope;
        match target.name() {
            Some(name) if simple => {
                let before = self.usage_of(name);
                if before & (usage::GLOBAL | usage::NONLOCAL) != 0 && owner != MODULE {
                    let keyword = if before & usage::GLOBAL != 0 { "global" } else { "nonlocal" };
                    return Err(SyntaxError::at(statement.span, format!("annotated name '{name}' can't be {keyword}")));
                }
                self.note(name, usage::ANNOTATED | usage::ASSIGNED, target.span)?;
            }
            Some(name) if !has_value => check_assignable(name, target.span)?,
            _ => self.expression(target)?,
        }
        let conditional = self.place.conditional || owner == MODULE;
        let recorded = !self.current().has_variables();
        if recorded {
            self.current().annotated.push((statement, conditional));
        }
        if !recorded || !simple || self.flags & flags::FUTURE_ANNOTATIONS != 0 {
            return self.annotations(owner, false, [annotation]);
        }
        let known = self.current().annotation_scope;
        let scope = known.unwrap_or_else(|| {
            self.open(statement, Role::Annotations, ScopeKind::Annotations, "__annotate__", statement.span)
        });
        self.current().annotation_scope = Some(scope);
        if conditional {
            self.symbol(scope, CONDITIONAL_ANNOTATIONS.into()).usage |= usage::READ;
        }
        self.annotations(scope, true, [annotation])
    }

    /// Walks a definition, inside a scope for its type parameters if it has any.
    fn generic(
        &mut self,
        statement: &'a Stmt,
        name: &'a str,
        params: &'a [TypeParam],
        walk: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if params.is_empty() {
            return walk(self);
        }
        let scope = self.open(statement, Role::TypeParameters, ScopeKind::TypeParameters, name, statement.span);
        match &statement.kind {
            StmtKind::ClassDef { .. } => {
                self.scopes.all[scope].class_name = Some(name);
                self.scopes.all[scope].mangled_only = Some(params);
                self.symbol(scope, ".type_params".into()).usage = usage::ASSIGNED;
            }
            StmtKind::TypeAlias { .. } => {}
            _ => {
                self.symbol(scope, ".defaults".into()).usage = usage::PARAMETER;
                self.symbol(scope, ".kwdefaults".into()).usage = usage::PARAMETER;
            }
        }
        self.inside(scope, |this| {
            params.iter().try_for_each(|param| this.type_parameter(param))?;
            walk(this)
        })
    }

    fn type_parameter(&mut self, param: &'a TypeParam) -> Result<()> {
        let (name, bound, default) = param.parts();
        if name == CLASS_DICT {
            return Err(SyntaxError::at(
                param.span,
                format!("reserved name '{name}' cannot be used for type parameter"),
            ));
        }
        self.note(name, usage::TYPE_PARAMETER | usage::ASSIGNED, param.span)?;
        if let Some(bound) = bound {
            let is_tuple = matches!(bound.kind, ExprKind::Tuple { .. });
            self.lazy_value(name, bound, if is_tuple { "a TypeVar constraint" } else { "a TypeVar bound" })?;
        }
        let what = match param.kind {
            TypeParamKind::TypeVar { .. } => "a TypeVar default",
            TypeParamKind::ParamSpec { .. } => "a ParamSpec default",
            TypeParamKind::TypeVarTuple { .. } => "a TypeVarTuple default",
        };
        default.map_or(Ok(()), |default| self.lazy_value(name, default, what))
    }

    fn lazy_value(&mut self, name: &'a str, value: &'a Expr, what: &'static str) -> Result<()> {
        let scope = self.open(value, Role::LazyValue, ScopeKind::LazyValue(what), name, value.span);
        self.inside(scope, |this| this.expression(value))
    }

    fn pattern(&mut self, pattern: &'a Pattern) -> Result<()> {
        self.expressions(pattern.expressions())?;
        if let PatternKind::MatchClass { kwd_attrs, kwd_patterns, .. } = &pattern.kind {
            kwd_attrs.iter().zip(kwd_patterns).try_for_each(|(name, pattern)| check_assignable(name, pattern.span))?;
        }
        pattern.children().try_for_each(|child| self.pattern(child))?;
        pattern.capture().map_or(Ok(()), |name| self.note(name, usage::ASSIGNED, pattern.span))
    }
}
