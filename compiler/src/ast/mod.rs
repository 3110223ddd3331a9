//! The syntax tree, node for node and field for field that of Python's `ast` module.

mod reflect;
mod unparse;
mod validate;
mod walk;

pub use reflect::{Class, Family, Field, Reflect, Shape, Text, Tree};
use reflect::{alternatives, class, next_field, records};
pub(crate) use unparse::unparse;
pub use validate::{Invalid, validate};

use crate::bytecode::{Constant, Span};

type Child = Box<Expr>;

alternatives! {
    "mod" Mod {
        Module { body: Vec<Stmt>, type_ignores: Vec<TypeIgnore> },
        Interactive { body: Vec<Stmt> },
        Expression { body: Child },
        FunctionType { argtypes: Vec<Expr>, returns: Child },
    }

    "stmt" StmtKind in Stmt {
        FunctionDef {
            name: String, args: Box<Arguments>, body: Vec<Stmt>, decorator_list: Vec<Expr>, returns: Option<Child>,
            type_comment: Option<Text>, type_params: Vec<TypeParam>,
        },
        AsyncFunctionDef {
            name: String, args: Box<Arguments>, body: Vec<Stmt>, decorator_list: Vec<Expr>, returns: Option<Child>,
            type_comment: Option<Text>, type_params: Vec<TypeParam>,
        },
        ClassDef {
            name: String, bases: Vec<Expr>, keywords: Vec<Keyword>, body: Vec<Stmt>, decorator_list: Vec<Expr>,
            type_params: Vec<TypeParam>,
        },
        Return { value: Option<Child> },
        Delete { targets: Vec<Expr> },
        Assign { targets: Vec<Expr>, value: Child, type_comment: Option<Text> },
        TypeAlias { name: Child, type_params: Vec<TypeParam>, value: Child },
        AugAssign { target: Child, op: Operator, value: Child },
        AnnAssign { target: Child, annotation: Child, value: Option<Child>, simple: i32 },
        For { target: Child, iter: Child, body: Vec<Stmt>, orelse: Vec<Stmt>, type_comment: Option<Text> },
        AsyncFor { target: Child, iter: Child, body: Vec<Stmt>, orelse: Vec<Stmt>, type_comment: Option<Text> },
        While { test: Child, body: Vec<Stmt>, orelse: Vec<Stmt> },
        If { test: Child, body: Vec<Stmt>, orelse: Vec<Stmt> },
        With { items: Vec<WithItem>, body: Vec<Stmt>, type_comment: Option<Text> },
        AsyncWith { items: Vec<WithItem>, body: Vec<Stmt>, type_comment: Option<Text> },
        Match { subject: Child, cases: Vec<MatchCase> },
        Raise { exc: Option<Child>, cause: Option<Child> },
        Try { body: Vec<Stmt>, handlers: Vec<ExceptHandler>, orelse: Vec<Stmt>, finalbody: Vec<Stmt> },
        TryStar { body: Vec<Stmt>, handlers: Vec<ExceptHandler>, orelse: Vec<Stmt>, finalbody: Vec<Stmt> },
        Assert { test: Child, msg: Option<Child> },
        Import { names: Vec<Alias> },
        ImportFrom { module: Option<String>, names: Vec<Alias>, level: Option<i32> },
        Global { names: Vec<String> },
        Nonlocal { names: Vec<String> },
        Expr { value: Child },
        Pass,
        Break,
        Continue,
    }

    "expr" ExprKind in Expr {
        BoolOp { op: BoolOp, values: Vec<Expr> },
        NamedExpr { target: Child, value: Child },
        BinOp { left: Child, op: Operator, right: Child },
        UnaryOp { op: UnaryOp, operand: Child },
        Lambda { args: Box<Arguments>, body: Child },
        IfExp { test: Child, body: Child, orelse: Child },
        Dict { keys: Vec<Option<Expr>>, values: Vec<Expr> },
        Set { elts: Vec<Expr> },
        ListComp { elt: Child, generators: Vec<Comprehension> },
        SetComp { elt: Child, generators: Vec<Comprehension> },
        DictComp { key: Child, value: Child, generators: Vec<Comprehension> },
        GeneratorExp { elt: Child, generators: Vec<Comprehension> },
        Await { value: Child },
        Yield { value: Option<Child> },
        YieldFrom { value: Child },
        Compare { left: Child, ops: Vec<CmpOp>, comparators: Vec<Expr> },
        Call { func: Child, args: Vec<Expr>, keywords: Vec<Keyword> },
        FormattedValue { value: Child, conversion: i32, format_spec: Option<Child> },
        Interpolation { value: Child, str: Constant, conversion: i32, format_spec: Option<Child> },
        JoinedStr { values: Vec<Expr> },
        TemplateStr { values: Vec<Expr> },
        Constant { value: Constant, kind: Option<Text> },
        Attribute { value: Child, attr: String, ctx: Context },
        Subscript { value: Child, slice: Child, ctx: Context },
        Starred { value: Child, ctx: Context },
        Name { id: String, ctx: Context },
        List { elts: Vec<Expr>, ctx: Context },
        Tuple { elts: Vec<Expr>, ctx: Context },
        Slice { lower: Option<Child>, upper: Option<Child>, step: Option<Child> },
    }

    #[derive(Clone, Copy, PartialEq, Eq)]
    "expr_context" Context { Load, Store, Del }

    #[derive(Clone, Copy, PartialEq, Eq)]
    "boolop" BoolOp { And, Or }

    #[derive(Clone, Copy, PartialEq, Eq)]
    "operator" Operator { Add, Sub, Mult, MatMult, Div, Mod, Pow, LShift, RShift, BitOr, BitXor, BitAnd, FloorDiv }

    #[derive(Clone, Copy, PartialEq, Eq)]
    "unaryop" UnaryOp { Invert, Not, UAdd, USub }

    #[derive(Clone, Copy, PartialEq, Eq)]
    "cmpop" CmpOp { Eq, NotEq, Lt, LtE, Gt, GtE, Is, IsNot, In, NotIn }

    "excepthandler" ExceptHandlerKind in ExceptHandler {
        ExceptHandler { r#type: Option<Child>, name: Option<String>, body: Vec<Stmt> },
    }

    "pattern" PatternKind in Pattern {
        MatchValue { value: Child },
        MatchSingleton { value: Constant },
        MatchSequence { patterns: Vec<Pattern> },
        MatchMapping { keys: Vec<Expr>, patterns: Vec<Pattern>, rest: Option<String> },
        MatchClass { cls: Child, patterns: Vec<Pattern>, kwd_attrs: Vec<String>, kwd_patterns: Vec<Pattern> },
        MatchStar { name: Option<String> },
        MatchAs { pattern: Option<Box<Pattern>>, name: Option<String> },
        MatchOr { patterns: Vec<Pattern> },
    }

    "type_ignore" TypeIgnore { TypeIgnore { lineno: i32, tag: Text } }

    "type_param" TypeParamKind in TypeParam {
        TypeVar { name: String, bound: Option<Child>, default_value: Option<Child> },
        ParamSpec { name: String, default_value: Option<Child> },
        TypeVarTuple { name: String, default_value: Option<Child> },
    }
}

records! {
    "comprehension" Comprehension { target: Expr, iter: Expr, ifs: Vec<Expr>, is_async: i32 };
    "arguments" Arguments {
        posonlyargs: Vec<Arg>, args: Vec<Arg>, vararg: Option<Arg>, kwonlyargs: Vec<Arg>,
        kw_defaults: Vec<Option<Expr>>, kwarg: Option<Arg>, defaults: Vec<Expr>,
    };
    "arg" Arg { arg: String, annotation: Option<Child>, type_comment: Option<Text> } with span;
    "keyword" Keyword { arg: Option<String>, value: Expr } with span;
    "alias" Alias { name: String, asname: Option<String> } with span;
    "withitem" WithItem { context_expr: Expr, optional_vars: Option<Child> };
    "match_case" MatchCase { pattern: Pattern, guard: Option<Child>, body: Vec<Stmt> };
}

pub const FAMILIES: &[Family] = &[
    Mod::FAMILY,
    StmtKind::FAMILY,
    ExprKind::FAMILY,
    Context::FAMILY,
    BoolOp::FAMILY,
    Operator::FAMILY,
    UnaryOp::FAMILY,
    CmpOp::FAMILY,
    Comprehension::FAMILY,
    ExceptHandlerKind::FAMILY,
    Arguments::FAMILY,
    Arg::FAMILY,
    Keyword::FAMILY,
    Alias::FAMILY,
    WithItem::FAMILY,
    MatchCase::FAMILY,
    PatternKind::FAMILY,
    TypeIgnore::FAMILY,
    TypeParamKind::FAMILY,
];
