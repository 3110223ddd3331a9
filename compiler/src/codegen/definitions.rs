//! Functions, lambdas, classes, and the bodies of modules.

use super::calls::CallArguments;
use super::unit::{Unit, line_span};
use crate::ast::{Arguments, Expr, Keyword, Stmt, TypeParam};
use crate::bytecode::{Constant, FunctionParts, Instr, Intrinsic, Operand, Reg, Span, flags};
use crate::error::Result;
use crate::scope::{Binding, CLASS, CLASS_DICT, MODULE, Role, ScopeId, ScopeKind};

#[derive(Clone, Copy)]
pub(super) struct Function<'a> {
    pub statement: &'a Stmt,
    pub name: &'a str,
    pub args: &'a Arguments,
    pub body: &'a [Stmt],
    pub returns: Option<&'a Expr>,
}

/// Expands tabs, and removes the indentation that all lines after the first share.
fn clean_docstring(text: &[u8]) -> Vec<u8> {
    let (mut expanded, mut column) = (Vec::with_capacity(text.len()), 0);
    for &byte in text {
        let (byte, count) = if byte == b'\t' { (b' ', 8 - column % 8) } else { (byte, 1) };
        expanded.extend(std::iter::repeat_n(byte, count));
        column = if matches!(byte, b'\n' | b'\r') { 0 } else { column + count * usize::from(byte >> 6 != 2) };
    }
    let indent = |line: &[u8]| line.iter().take_while(|&&byte| byte == b' ').count();
    let lines = || expanded.split_inclusive(|&byte| byte == b'\n');
    let margin = lines().skip(1).filter(|line| line.get(indent(line)) != Some(&b'\n')).map(indent).min().unwrap_or(0);
    let widths = std::iter::once(usize::MAX).chain(std::iter::repeat(margin));
    let mut cleaned = Vec::with_capacity(expanded.len());
    lines().zip(widths).for_each(|(line, width)| cleaned.extend_from_slice(&line[indent(line).min(width)..]));
    cleaned.shrink_to_fit();
    cleaned
}

impl<'a, 's> Unit<'a, 's> {
    pub fn inner_unit(&self, scope: ScopeId, name: &str, first_line: u32) -> Unit<'a, 's> {
        let scopes = &self.shared.scopes.all;
        let named_in = self.scope().parent.filter(|_| self.scope().kind == ScopeKind::TypeParameters);
        let named_in = &scopes[named_in.unwrap_or(self.scope_id)];
        let is_global = matches!(scopes[scope].kind, ScopeKind::Function | ScopeKind::Class)
            && named_in.symbols.get(&*named_in.mangle(name)).is_some_and(|it| it.binding == Binding::DeclaredGlobal);
        let qualified_name = if is_global { name.into() } else { format!("{}{name}", self.prefix) };
        let mut inner = Unit::new(self.shared, scope, name, qualified_name, first_line);
        if scopes[scope].is_for_types() {
            inner.prefix.clone_from(&self.prefix);
        }
        inner.outer_attributes.clone_from(&self.inner_attributes);
        inner.inner_attributes = match scopes[scope].kind {
            ScopeKind::Class => Some(Default::default()),
            _ => self.inner_attributes.clone(),
        };
        inner
    }

    pub fn push_function(&mut self, inner: Unit<'a, 's>, span: Span) -> Result<Reg> {
        self.reduce_to_function(inner, self.next_register(), FunctionParts::default(), span)
    }

    /// Makes a function of `inner` and the `parts` from `first` on, adding the closure.
    pub fn reduce_to_function(
        &mut self,
        inner: Unit<'a, 's>,
        first: Reg,
        mut parts: FunctionParts,
        span: Span,
    ) -> Result<Reg> {
        let (free, closure) = (&self.shared.scopes.all[inner.id].free, self.next_register());
        for (name, &owner) in free {
            let cell = self.variable(owner, name).map(Operand::keep).unwrap_or_else(|| self.constant(Constant::None));
            self.push(cell, span);
        }
        parts.closure = !free.is_empty();
        if parts.closure {
            self.reduce_to_tuple(closure, span);
        }
        let code = self.constant_id(Constant::Code(inner.finish()?.into()));
        Ok(self.reduce(first, span, |_| Instr::MakeFunction { to: first, code, first, parts }))
    }

    fn declare_parameters(&mut self, args: &Arguments) {
        self.code.positional_only_count = args.posonlyargs.len() as u16;
        self.code.positional_count = (args.posonlyargs.len() + args.args.len()) as u16;
        self.code.keyword_only_count = args.kwonlyargs.len() as u16;
        self.code.flags |= if args.vararg.is_some() { flags::VAR_ARGS } else { 0 };
        self.code.flags |= if args.kwarg.is_some() { flags::VAR_KEYWORDS } else { 0 };
    }

    fn push_defaults(&mut self, args: &'a Arguments, span: Span) -> Result<FunctionParts> {
        if !args.defaults.is_empty() {
            match self.fold_all(&args.defaults) {
                Some(values) => self.push_constant(Constant::Tuple(values), span),
                None => self.push_values(&args.defaults).map(|first| self.reduce_to_tuple(first, span))?,
            };
        }
        let first = self.next_register();
        for (parameter, default) in args.kwonlyargs.iter().zip(&args.kw_defaults) {
            if let Some(default) = default {
                self.push_constant(Constant::text(&self.scope().mangle(&parameter.arg)), span);
                self.push_value(default)?;
            }
        }
        let keyword_defaults = self.next_register() != first;
        if keyword_defaults {
            self.reduce_to_dict(first, span);
        }
        Ok(FunctionParts { defaults: !args.defaults.is_empty(), keyword_defaults, ..FunctionParts::default() })
    }

    pub fn lambda(&mut self, expr: &'a Expr, args: &'a Arguments, body: &'a Expr) -> Result<Reg> {
        let first = self.next_register();
        let parts = self.push_defaults(args, expr.span)?;
        let mut inner = self.inner_unit(self.shared.scopes.opened_by(expr, Role::Body), "<lambda>", expr.span.line);
        inner.declare_parameters(args);
        let value = inner.operand(body)?;
        inner.emit(Instr::Return { value }, body.span);
        self.reduce_to_function(inner, first, parts, expr.span)
    }

    /// The docstring unless it is optimised away, and the other statements.
    fn split_docstring(&self, body: &'a [Stmt]) -> (Option<Constant>, &'a [Stmt]) {
        match body.first().and_then(Stmt::bare_string) {
            Some(text) => ((self.shared.optimize < 2).then(|| Constant::Str(clean_docstring(text))), &body[1..]),
            None => (None, body),
        }
    }

    /// Evaluates the decorators, then `define` with the first line, then applies them and binds the name.
    fn decorated(
        &mut self,
        name: &str,
        decorators: &'a [Expr],
        span: Span,
        define: impl FnOnce(&mut Self, u32) -> Result<Reg>,
    ) -> Result<()> {
        let first = self.push_values(decorators)?;
        define(self, decorators.first().map_or(span.line, |decorator| decorator.span.line))?;
        for (index, decorator) in decorators.iter().enumerate().rev() {
            self.reduce_by_call(first.plus(index as u16), decorator.span);
        }
        self.pop_to_name(name, first, span);
        Ok(())
    }

    pub fn define_function(
        &mut self,
        function: Function<'a>,
        decorators: &'a [Expr],
        type_params: &'a [TypeParam],
    ) -> Result<()> {
        let Function { statement, name, args, .. } = function;
        let span = statement.span;
        self.decorated(name, decorators, span, |this, first_line| {
            let first = this.next_register();
            if type_params.is_empty() {
                let parts = this.push_defaults(args, span)?;
                return this.function(function, first, parts, first_line);
            }
            // The defaults are evaluated out here, and passed to the unit that makes the type parameters.
            this.allocate();
            let parts = this.push_defaults(args, span)?;
            let count = u16::from(parts.defaults) + u16::from(parts.keyword_defaults);
            let (mut inner, parameters) = this.begin_generic(statement, name, type_params, first_line)?;
            inner.code.positional_count = count;
            let defaults = inner.next_register();
            for index in 0..count {
                inner.push(Operand::keep(Reg(index)), span);
            }
            let made = inner.function(function, defaults, parts, first_line)?;
            inner.push(Operand::take(parameters), span);
            inner.intrinsic(Intrinsic::SetFunctionTypeParams, made, span);
            this.end_generic(inner, made, first, span)
        })
    }

    fn function(
        &mut self,
        function: Function<'a>,
        first: Reg,
        mut parts: FunctionParts,
        first_line: u32,
    ) -> Result<Reg> {
        let mut inner =
            self.inner_unit(self.shared.scopes.opened_by(function.statement, Role::Body), function.name, first_line);
        parts.annotate = self.push_signature_annotations(function, &inner.code.qualified_name)?;
        inner.declare_parameters(function.args);
        let (docstring, body) = self.split_docstring(function.body);
        if let Some(docstring) = docstring {
            inner.constant_id(docstring);
            inner.code.flags |= flags::HAS_DOCSTRING;
        }
        inner.body(body)?;
        self.reduce_to_function(inner, first, parts, function.statement.span)
    }

    pub fn define_class(
        &mut self,
        statement: &'a Stmt,
        name: &'a str,
        (positional, keywords): (&'a [Expr], &'a [Keyword]),
        body: &'a [Stmt],
        decorators: &'a [Expr],
        type_params: &'a [TypeParam],
    ) -> Result<()> {
        let (span, is_generic) = (statement.span, !type_params.is_empty());
        let build = |this: &mut Self, first_line| {
            let mut inner = this.inner_unit(this.shared.scopes.opened_by(statement, Role::Body), name, first_line);
            inner.class_body(body, is_generic)?;
            let base = this.push_intrinsic(Intrinsic::BuildClass, span);
            this.push_function(inner, span)?;
            this.push_constant(Constant::text(name), span);
            this.finish_call(
                base,
                false,
                CallArguments { positional, generic_base: is_generic, keywords },
                base,
                span,
            )?;
            this.free_from(base.plus(1));
            Ok(base)
        };
        self.decorated(name, decorators, span, |this, first_line| {
            if !is_generic {
                return build(this, first_line);
            }
            let (mut inner, parameters) = this.begin_generic(statement, name, type_params, first_line)?;
            inner.pop_to_name(".type_params", parameters, span);
            let (class, base) = (build(&mut inner, first_line)?, this.allocate());
            this.end_generic(inner, class, base, span)
        })
    }

    fn store_constant(&mut self, name: &str, value: Constant, span: Span) {
        let value = self.constant(value);
        self.store_name(name, value, span);
    }

    fn class_body(&mut self, body: &'a [Stmt], is_generic: bool) -> Result<()> {
        let span = line_span(self.code.first_line);
        let (module, name) = (self.allocate(), self.name_id("__name__"));
        self.emit(Instr::LoadName { to: module, name }, span);
        self.pop_to_name("__module__", module, span);
        self.store_constant("__qualname__", Constant::text(&self.code.qualified_name), span);
        self.store_constant("__firstlineno__", Constant::Int(span.line.into()), span);
        if is_generic {
            let parameters = self.push_name(".type_params", span);
            self.pop_to_name("__type_params__", parameters, span);
        }
        let dict_cell = self.variable(self.id, CLASS_DICT);
        if let Some(cell) = dict_cell {
            let namespace = self.push_intrinsic(Intrinsic::Namespace, span);
            self.emit(Instr::StoreCell { cell, value: Operand::take(namespace) }, span);
            self.free_from(namespace);
        }
        self.namespace_body(body, span)?;
        let attributes = self.inner_attributes.as_ref().map(|attributes| attributes.take()).unwrap_or_default();
        let attributes = Constant::Tuple(attributes.into_iter().map(Constant::text).collect());
        self.store_constant("__static_attributes__", attributes, Span::NONE);
        if let Some(cell) = dict_cell {
            self.store_name("__classdictcell__", Operand::keep(cell), Span::NONE);
        }
        if let Some(cell) = self.variable(self.id, CLASS) {
            self.store_name("__classcell__", Operand::keep(cell), Span::NONE);
            self.emit(Instr::Return { value: Operand::keep(cell) }, Span::NONE);
        }
        Ok(())
    }

    /// The body of a module or class. `span` is for the code that sets up annotations.
    pub fn namespace_body(&mut self, body: &'a [Stmt], span: Span) -> Result<()> {
        self.begin_annotations(span)?;
        let (docstring, rest) =
            if self.shared.interactive && self.id == MODULE { (None, body) } else { self.split_docstring(body) };
        if let Some(docstring) = docstring {
            self.store_constant("__doc__", docstring, body[0].span);
        }
        self.body(rest)?;
        if self.id == MODULE { Ok(()) } else { self.define_annotate("__annotate_func__", span) }
    }
}
