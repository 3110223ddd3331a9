//! `compile`, `eval` and `exec`.

use pyweft_compiler::{
    ALLOW_INCOMPLETE_INPUT, ALLOW_TOP_LEVEL_AWAIT, DONT_IMPLY_DEDENT, FUTURE_FLAGS, Mode, TYPE_COMMENTS, bytecode,
};
use pyweft_objects::prelude::*;
use pyweft_objects::{Cell, text};
use pyweft_vm::{Builtins, Code, Frame, run_code};

use crate::interpreter::compiling::{self, source_text, trees};
use crate::support::audit;

const ONLY_TREE: u32 = 0x400;
const OPTIMIZED_TREE: u32 = 0x8000;
const KNOWN_FLAGS: u32 = FUTURE_FLAGS
    | bytecode::flags::NESTED
    | DONT_IMPLY_DEDENT
    | ONLY_TREE
    | TYPE_COMMENTS
    | ALLOW_TOP_LEVEL_AWAIT
    | ALLOW_INCOMPLETE_INPUT
    | OPTIMIZED_TREE;

fn file_name_of(path: &Value, t: &mut Thread) -> PyResult<Ref<Str>> {
    let name = path.call_special(name!("__fspath__"), &[], t)?.unwrap_or_else(|| path.clone());
    let name = match (name.downcast::<Str>(), name.downcast::<Bytes>()) {
        (Some(name), _) => name.clone(),
        (_, Some(bytes)) => text::fs_decode(bytes.as_bytes(), t)?,
        _ => return Err(type_error(format!("expected str, bytes or os.PathLike object, not {}", path.type_name()))),
    };
    if name.as_bytes().contains(&0) { Err(value_error("embedded null character")) } else { Ok(name) }
}

fn inherited_futures(t: &Thread) -> u32 {
    Frame::top(t).map_or(0, |frame| frame.code().bytecode().flags & FUTURE_FLAGS)
}

fn is_mapping(value: &Value, t: &mut Thread) -> bool {
    value.has_special(name!("__getitem__"), t)
}

/// What `eval` and `exec` have in common. `globals` is a dictionary, if it is given.
fn run(
    mode: Mode,
    source: &Value,
    (globals, locals): (Option<&Value>, Option<&Value>),
    closure: Option<&Value>,
    t: &mut Thread,
) -> PyResult<Value> {
    let function = if mode == Mode::Eval { "eval" } else { "exec" };
    let namespace = match locals.or(globals) {
        Some(namespace) => namespace.clone(),
        None => pyweft_vm::frame::current_locals(t)?,
    };
    let globals = globals.and_then(Value::downcast::<Dict>).cloned().or_else(|| Frame::globals(0, t));
    let globals = globals.ok_or_else(|| {
        type_error(format!("{function} must be given globals and locals when called without a frame"))
    })?;
    if !globals.as_value().contains(name!("__builtins__").as_value(), t)? {
        globals.as_value().set_item(name!("__builtins__").as_value(), Builtins::current(t), t)?;
    }
    let code = match source.downcast::<Code>() {
        Some(code) => code.clone(),
        None if closure.is_some() => return Err(type_error("closure can only be used when source is a code object")),
        None => {
            let file_name = name!("<string>");
            let wrong = || type_error(format!("{function}() arg 1 must be a string, bytes or code object"));
            let text = source_text(source, file_name, t)?.ok_or_else(wrong)?;
            let text = if mode == Mode::Eval { text.to_str()?.trim_start_matches([' ', '\t']) } else { text.to_str()? };
            audit("compile", &[source.clone(), file_name.into()], t)?;
            let options = pyweft_compiler::Options { flags: inherited_futures(t), ..compiling::options(mode, t) };
            compiling::compile_text(text, file_name, &options, t)?
        }
    };
    let count = code.free_count();
    let fits = |cells: &&Ref<Tuple>| cells.items().len() == count && cells.items().iter().all(Value::is_a::<Cell>);
    let cells = closure.and_then(Value::exact::<Tuple>).filter(fits).cloned();
    match count {
        0 if closure.is_some() => return Err(type_error("cannot use a closure with this code object")),
        1.. if mode == Mode::Eval => {
            return Err(type_error("code object passed to eval() may not contain free variables"));
        }
        1.. if cells.is_none() => {
            return Err(type_error(format!("code object requires a closure of exactly length {count}")));
        }
        _ => {}
    }
    audit("exec", &[code.to_value()], t)?;
    run_code(code, &globals, &namespace, cells, t)
}

pub(super) struct Execution;

#[functions("builtins")]
impl Execution {
    /// Turn source or a syntax tree into a code object. `mode` is 'exec', 'eval' or 'single'.
    fn compile(
        #[named] source: &Value,
        filename: &Value,
        mode: &str,
        #[default(0)] flags: i32,
        #[default(false)] dont_inherit: bool,
        #[default(-1)] optimize: i32,
        #[keyword_only]
        #[default(-1)]
        #[rename("_feature_version")]
        feature_version: i32,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let (file_name, flags) = (file_name_of(filename, t)?, flags.cast_unsigned());
        if flags & !KNOWN_FLAGS != 0 {
            return Err(value_error("compile(): unrecognised flags"));
        }
        if !(-1..=2).contains(&optimize) {
            return Err(value_error("compile(): invalid optimize value"));
        }
        let wants_tree = flags & ONLY_TREE != 0;
        let mode = match mode {
            "exec" => Mode::Exec,
            "eval" => Mode::Eval,
            "single" => Mode::Single,
            "func_type" if wants_tree => {
                let text = source_text(source, &file_name, t)?;
                return text
                    .map_or_else(|| Ok(source.clone()), |text| trees::parse_function_type(&text, &file_name, t));
            }
            "func_type" => return Err(value_error("compile() mode 'func_type' requires flag PyCF_ONLY_AST")),
            _ if wants_tree => {
                return Err(value_error("compile() mode must be 'exec', 'eval', 'single' or 'func_type'"));
            }
            _ => return Err(value_error("compile() mode must be 'exec', 'eval' or 'single'")),
        };
        let mut options = compiling::options(mode, t);
        options.flags = flags | if dont_inherit { 0 } else { inherited_futures(t) };
        options.optimize = optimize.try_into().unwrap_or(options.optimize);
        audit("compile", &[source.clone(), file_name.to_value()], t)?;
        match source_text(source, &file_name, t)? {
            Some(text) if wants_tree => {
                let tree = trees::parse(text.to_str()?, &file_name, &options, t)?;
                trees::check_version(&tree, feature_version, &text, &file_name, t)?;
                trees::optimized(tree, options.optimize, flags & OPTIMIZED_TREE != 0, t)
            }
            Some(text) => compiling::compile_text(text.to_str()?, &file_name, &options, t).map(Value::from),
            None if !trees::is_tree(source, t)? => {
                Err(type_error("compile() arg 1 must be a string, bytes or AST object"))
            }
            None if wants_tree => {
                trees::optimized(trees::copy(source, mode, t)?, options.optimize, flags & OPTIMIZED_TREE != 0, t)
            }
            None => trees::compile(source, &file_name, &options, t).map(Value::from),
        }
    }

    /// Give the value of an expression, written as text or compiled. The namespaces default to the caller's.
    fn eval(
        source: &Value,
        #[named] globals: Nullable<&Value>,
        locals: Nullable<&Value>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        if locals.0.is_some_and(|locals| !is_mapping(locals, t)) {
            return Err(type_error("locals must be a mapping"));
        }
        if let Some(globals) = globals.0.filter(|globals| !globals.is_a::<Dict>()) {
            let real = "globals must be a real dict; try eval(expr, {}, mapping)";
            return Err(type_error(if is_mapping(globals, t) { real } else { "globals must be a dict" }));
        }
        run(Mode::Eval, source, (globals.0, locals.0), None, t)
    }

    /// Run statements, written as text or compiled. The namespaces default to the caller's.
    fn exec(
        source: &Value,
        #[named] globals: Nullable<&Value>,
        locals: Nullable<&Value>,
        #[keyword_only] closure: Nullable<&Value>,
        t: &mut Thread,
    ) -> PyResult<()> {
        if let Some(globals) = globals.0.filter(|globals| !globals.is_a::<Dict>()) {
            return Err(type_error(format!("exec() globals must be a dict, not {}", globals.type_name())));
        }
        if let Some(locals) = locals.0.filter(|locals| !is_mapping(locals, t)) {
            return Err(type_error(format!("locals must be a mapping or None, not {}", locals.type_name())));
        }
        run(Mode::Exec, source, (globals.0, locals.0), closure.0, t).map(drop)
    }
}
