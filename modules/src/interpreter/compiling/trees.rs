//! Converts syntax trees to and from instances of the classes in `_ast`.

use pyweft_compiler::ast::{self, FAMILIES, Family, Field, Invalid, Mod, Reflect, Tree};
use pyweft_compiler::bytecode::Span;
use pyweft_compiler::{Budget, MAX_DEPTH, Mode, Options};
use pyweft_objects::memory::Reservation;
use pyweft_objects::prelude::*;
use pyweft_vm::Code;
use pyweft_vm::code::{constant_value, literal_constant};

use super::Origin;
use super::running::{LARGEST_SMALL_SOURCE, run_aside, run_here, run_on};

/// What a node of a tree that is being imported or compiled takes.
const BYTES_PER_NODE: usize = 384;
/// Its memory is reserved for this many at a time. A smaller tree is not worth a thread of its own.
const NODES_PER_BATCH: usize = 1024;

/// A tree that any thread can drop, whatever its stack.
struct Owned(Tree);

impl Owned {
    fn take(&mut self) -> Tree {
        std::mem::replace(&mut self.0, Tree::Absent)
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        self.take().discard();
    }
}

fn position_names() -> [Name; 4] {
    [name!("lineno"), name!("col_offset"), name!("end_lineno"), name!("end_col_offset")]
}

struct Bridge {
    /// The `_ast` module.
    module: Value,
    /// How deep the conversion is now, and has ever been.
    depth: usize,
    deepest: usize,
    /// How many nodes it has imported.
    count: usize,
    /// The memory of what it has imported.
    reservation: Reservation,
}

impl Bridge {
    fn new(t: &mut Thread) -> PyResult<Bridge> {
        Ok(Bridge {
            module: (t.world().engine.import)("_ast", t)?,
            depth: 0,
            deepest: 0,
            count: 0,
            reservation: Reservation::new(t),
        })
    }

    fn reserve(&self, bytes: usize) -> PyResult<()> {
        if self.reservation.grow(bytes) { Ok(()) } else { Err(memory_error()) }
    }

    /// A short text is part of what its node takes.
    fn reserve_text(&self, bytes: usize) -> PyResult<()> {
        if bytes > BYTES_PER_NODE / 8 { self.reserve(2 * bytes) } else { Ok(()) }
    }

    fn class(&self, name: &str, t: &mut Thread) -> PyResult<Value> {
        self.module.get_attr(Str::intern(name), t)
    }

    fn export(&self, tree: &Tree, t: &mut Thread) -> PyResult<Value> {
        t.check_stack(" during ast construction")?;
        t.poll()?;
        let (name, values, span) = match tree {
            Tree::Absent => return Ok(Value::NONE),
            Tree::Int(number) => return Ok((*number).into()),
            Tree::Text(text) => return Ok(Str::new(text)?.into()),
            Tree::Constant(constant) => return constant_value(constant, &Str::empty(), t),
            Tree::List(items) => {
                let mut exported = memory::with_capacity(items.len())?;
                items.iter().try_for_each(|item| self.export(item, t).map(|item| exported.push(item)))?;
                return Ok(List::new(exported)?.into());
            }
            Tree::Node { class, fields, span } => (*class, fields, span),
        };
        if values.is_empty() && span.is_none() {
            return self.module.get_attr(name!("_singletons"), t)?.get_item(&Str::intern(name).into(), t);
        }
        let node = Object::class().as_value().call_method(name!("__new__"), &[self.class(name, t)?], t)?;
        let class = FAMILIES.iter().flat_map(|family| family.classes).find(|class| class.name == name);
        for (field, value) in class.into_iter().flat_map(|class| class.fields).zip(values) {
            node.set_attr(Str::intern(field.name()), self.export(value, t)?, t)?;
        }
        let position = span.iter().flat_map(|span| [span.line, span.column, span.end_line, span.end_column]);
        position_names().into_iter().zip(position).try_for_each(|(name, number)| node.set_attr(name, number, t))?;
        Ok(node)
    }

    fn import_root(&mut self, node: &Value, mode: Mode, t: &mut Thread) -> PyResult<Tree> {
        let wanted = match mode {
            Mode::Exec => "Module",
            Mode::Eval => "Expression",
            Mode::Single => "Interactive",
        };
        if !node.is_instance(&self.class(wanted, t)?, t)? {
            return Err(type_error(format!("expected {wanted} node, got {}", node.class().name())));
        }
        self.import(node, Mod::SHAPE.of, t)
    }

    fn import(&mut self, value: &Value, kind: &str, t: &mut Thread) -> PyResult<Tree> {
        match kind {
            "constant" => match literal_constant(value, false, t)? {
                Ok(constant) => self.reserve_text(constant.footprint(false)).map(|()| Tree::Constant(constant)),
                Err(foreign) => Err(type_error(format!("got an invalid type in Constant: {}", foreign.type_name()))),
            },
            "identifier" | "string" => match value.exact::<Str>() {
                Some(text) => {
                    self.reserve_text(text.as_bytes().len()).and_then(|()| Ok(Tree::Text(text.to_str()?.into())))
                }
                None => Err(type_error(format!("AST {kind} must be of type str"))),
            },
            _ => match FAMILIES.iter().find(|family| family.name == kind) {
                Some(family) => self.import_node(value, family, t),
                None => integer(value, t).map(Tree::Int),
            },
        }
    }

    fn import_node(&mut self, node: &Value, family: &Family, t: &mut Thread) -> PyResult<Tree> {
        let doing = format!(" while traversing '{}' node", family.name);
        t.check_stack(&doing)?;
        t.poll()?;
        self.count += 1;
        if self.count.is_multiple_of(NODES_PER_BATCH) {
            self.reserve(NODES_PER_BATCH * BYTES_PER_NODE)?;
        }
        (self.depth, self.deepest) = (self.depth + 1, self.deepest.max(self.depth + 1));
        // The module and a context are nodes here, but not levels to the parser.
        if self.depth > MAX_DEPTH + 2 {
            return Err(recursion_error(&doing));
        }
        let mut class = family.classes.iter().find(|class| class.name == family.name);
        for candidate in family.classes {
            if class.is_none() && node.is_instance(&self.class(candidate.name, t)?, t)? {
                class = Some(candidate);
                break;
            }
        }
        let Some(class) = class else {
            return Err(type_error(format!("expected some sort of {}, but got {}", family.name, node.repr(t)?)));
        };
        let span = family.located.then(|| span_of(node, family, t)).transpose()?;
        let fields =
            class.fields.iter().map(|field| self.import_field(node, class.name, field, t)).collect::<PyResult<_>>()?;
        self.depth -= 1;
        Ok(Tree::Node { class: class.name, fields, span })
    }

    fn import_field(&mut self, node: &Value, class: &str, field: &Field, t: &mut Thread) -> PyResult<Tree> {
        let (name, shape) = (field.name(), field.shape);
        let is_absent = |value: &Value| value.is_none() && shape.of != "constant";
        match node.find_attr(Str::intern(name), t)? {
            None if shape.list => Ok(Tree::List(Vec::new())),
            Some(value) if shape.list => {
                let wrong =
                    || type_error(format!("{class} field \"{name}\" must be a list, not a {}", value.type_name()));
                let items = value.downcast::<List>().ok_or_else(wrong)?.to_vec(t)?;
                let mut imported = memory::with_capacity(items.len())?;
                let mut trees = items.iter().map(|item| match shape.of {
                    _ if is_absent(item) && shape.optional => Ok(Tree::Absent),
                    "stmt" if is_absent(item) => Err(value_error("None disallowed in statement list")),
                    "expr" if is_absent(item) => Err(value_error("None disallowed in expression list")),
                    kind => self.import(item, kind, t),
                });
                trees.try_for_each(|tree| tree.map(|tree| imported.push(tree))).map(|()| Tree::List(imported))
            }
            Some(value) if !is_absent(&value) => self.import(&value, shape.of, t),
            _ if shape.optional => Ok(Tree::Absent),
            Some(value) if shape.of == "int" => self.import(&value, shape.of, t),
            Some(_) => Err(value_error(format!("field '{name}' is required for {class}"))),
            None => Err(missing(name, class)),
        }
    }
}

fn missing(field: &str, owner: &str) -> Raised {
    type_error(format!("required field \"{field}\" missing from {owner}"))
}

fn integer(value: &Value, t: &mut Thread) -> PyResult<i32> {
    if value.is_int() {
        value.convert(t)
    } else {
        Err(value_error(format!("invalid integer value: {}", value.repr(t)?)))
    }
}

fn span_of(node: &Value, family: &Family, t: &mut Thread) -> PyResult<Span> {
    let mut numbers = [0; 4];
    for (index, name) in position_names().into_iter().enumerate() {
        let is_optional = index >= 2 && !matches!(family.name, "pattern" | "type_param");
        numbers[index] = match node.find_attr(name, t)?.filter(|value| !is_optional || !value.is_none()) {
            Some(value) => integer(&value, t)?.cast_unsigned(),
            None if is_optional => numbers[index - 2],
            None => return Err(missing(name.to_str()?, family.name)),
        };
    }
    let [line, column, end_line, end_column] = numbers;
    Ok(Span { line, end_line, column, end_column })
}

pub(crate) fn is_tree(value: &Value, t: &mut Thread) -> PyResult<bool> {
    value.is_instance(&Bridge::new(t)?.class("AST", t)?, t)
}

/// `ast.parse`
pub(crate) fn parse(source: &str, file_name: &Ref<Str>, options: &Options, t: &mut Thread) -> PyResult<Value> {
    super::refuse_nulls(source.as_bytes(), t)?;
    let options = options.clone();
    let parse = move |source: &str, budget: &Budget<'_>| {
        pyweft_compiler::parse_to_tree(source, &options, budget).map(|(tree, warnings)| (Owned(tree), warnings))
    };
    let mut parsed = run_on(source, parse, t)?;
    let outcome = match &mut parsed.value {
        Ok((_, warnings)) => Ok(((), std::mem::take(warnings))),
        Err(error) => Err(error.clone()),
    };
    Origin { file_name, source: Some(source) }.report(outcome, t)?;
    let tree = parsed.value.as_ref().map_or(&Tree::Absent, |(tree, _)| &tree.0);
    let node = Bridge::new(t)?.export(tree, t);
    if node.as_ref().is_err_and(|raised| raised.exception().is_interrupt()) && source.len() > LARGEST_SMALL_SOURCE {
        // Freeing the tree would hold the interrupt up. If no thread starts, it is freed here.
        _ = pyweft_system::threads::spawn_helper(std::thread::Builder::new(), move || drop(parsed));
    }
    node
}

fn call_helper(name: &'static str, args: &[Value], t: &mut Thread) -> PyResult<Value> {
    t.import_from("_pyweft_trees", name)?.call(args, t)
}

pub(crate) fn parse_function_type(source: &Ref<Str>, file_name: &Ref<Str>, t: &mut Thread) -> PyResult<Value> {
    call_helper("parse_function_type", &[source.into(), file_name.into()], t)
}

/// Refuses syntax that is newer than Python 3.`minor`, unless that is negative.
pub(crate) fn check_version(
    tree: &Value,
    minor: i32,
    source: &Ref<Str>,
    file_name: &Ref<Str>,
    t: &mut Thread,
) -> PyResult<()> {
    if (0..14).contains(&minor) {
        call_helper("check_version", &[tree.clone(), minor.into(), source.into(), file_name.into()], t)?;
    }
    Ok(())
}

/// The tree without what `level` drops, and with constants worked out if it `folds`.
pub(crate) fn optimized(tree: Value, level: u8, folds: bool, t: &mut Thread) -> PyResult<Value> {
    if folds || level >= 2 {
        call_helper("optimize", &[tree.clone(), level.into(), folds.into()], t)?;
    }
    Ok(tree)
}

pub(crate) fn copy(root: &Value, mode: Mode, t: &mut Thread) -> PyResult<Value> {
    let mut bridge = Bridge::new(t)?;
    let tree = bridge.import_root(root, mode, t)?;
    let copy = bridge.export(&tree, t);
    tree.discard();
    copy
}

pub(crate) fn compile(node: &Value, file_name: &Ref<Str>, options: &Options, t: &mut Thread) -> PyResult<Ref<Code>> {
    let mut bridge = Bridge::new(t)?;
    let mut tree = Owned(bridge.import_root(node, options.mode, t)?);
    let (Bridge { deepest, count, reservation, .. }, options) = (bridge, options.clone());
    let work = move |budget: &Budget<'_>| {
        let _reservation = reservation;
        budget.with_stack(deepest, 0, || {
            let tree = Mod::from_tree(tree.take()).ok_or(Invalid::Type("the tree is malformed"))?;
            ast::validate(&tree).map(|()| pyweft_compiler::compile_tree(&tree, &options, budget))
        })
    };
    let outcome = if count < NODES_PER_BATCH { run_here(work, t) } else { run_aside(work, t)? };
    match outcome.into_value().map_err(|_| memory_error())? {
        Ok(outcome) => Origin { file_name, source: None }.code(outcome, t),
        Err(Invalid::Value(message)) => Err(value_error(message)),
        Err(Invalid::Type(message)) => Err(type_error(message)),
    }
}
