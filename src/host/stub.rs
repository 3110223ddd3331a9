//! Writes a module's `.pyi`.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::Write;

use pyweft_compiler::bytecode::Constant;

use super::annotation::{Annotator, Direction};
use super::callable::{Callable, Role};
use super::class::{self, Definition};
use super::declaration::{Declaration, Fallback, Kind, Parameter, is_identifier};
use super::module::{Member, Module};
use crate::convert::Data;

const INDENT: &str = "    ";

/// The names that an annotation may use with no module before them, by their modules.
const WELL_KNOWN: &[(&str, &[&str])] = &[
    (
        "builtins",
        &[
            "bool",
            "bytearray",
            "bytes",
            "complex",
            "dict",
            "float",
            "frozenset",
            "int",
            "list",
            "object",
            "property",
            "set",
            "staticmethod",
            "str",
            "tuple",
            "type",
        ],
    ),
    (
        "collections.abc",
        &[
            "AsyncIterable",
            "AsyncIterator",
            "Awaitable",
            "Callable",
            "Collection",
            "Iterable",
            "Iterator",
            "Mapping",
            "Sequence",
        ],
    ),
    ("typing", &["Any", "ClassVar", "Literal", "Never", "NoReturn", "Optional", "Self", "Union"]),
];

struct Stub<'a> {
    module: &'a str,
    annotator: Annotator<'a>,
    /// The module's own classes and exceptions.
    classes: HashSet<&'a str>,
    /// The name of every member, in the module or in a class. Each may hide a type of that name.
    taken: HashSet<&'a str>,
    imports: BTreeSet<String>,
    /// The names to import from each module.
    imported_names: BTreeMap<String, BTreeSet<String>>,
    text: String,
}

pub(super) fn write(module: &Module) -> String {
    let members = visible(module.members.iter().map(|(declaration, member)| (&**declaration, member)));
    let (mut held, mut classes, mut taken) = (Vec::new(), HashSet::new(), HashSet::new());
    for (declaration, member) in &members {
        taken.insert(declaration.name.as_str());
        if let Member::Class(class) = member {
            held.push((class.contents_name, declaration.name.clone()));
            taken.extend(class.members.iter().map(|(declaration, _)| declaration.name.as_str()));
        }
        if matches!(member, Member::Class(_) | Member::Exception(_)) {
            classes.insert(declaration.name.as_str());
        }
    }
    let (imports, imported_names, text) = Default::default();
    let mut stub =
        Stub { module: &module.name, annotator: Annotator(&held), classes, taken, imports, imported_names, text };
    for (declaration, member) in members {
        stub.text.push('\n');
        stub.member(declaration, member);
    }
    let doc = module.doc.iter().map(|doc| docstring(doc, ""));
    let from = |(module, names)| format!("from {module} import {}", Vec::from_iter(names).join(", "));
    let imports =
        stub.imports.into_iter().chain(stub.imported_names.into_iter().map(from)).map(|line| line + "\n").collect();
    let parts = doc.chain([imports, stub.text.trim_start().to_owned()]);
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
}

/// The members that Python source can name, without those that a later one replaces.
fn visible<'a, T>(members: impl DoubleEndedIterator<Item = (&'a Declaration, T)>) -> Vec<(&'a Declaration, T)> {
    let mut seen = HashSet::new();
    let mut kept: Vec<_> = members.rev().filter(|(it, _)| is_identifier(&it.name) && seen.insert(&it.name)).collect();
    kept.reverse();
    kept
}

impl Stub<'_> {
    fn member(&mut self, declaration: &Declaration, member: &Member) {
        let name = &declaration.name;
        match member {
            Member::Function(body) => {
                self.function(&Callable::new((self.module, None), &declaration.clone().into(), Role::Plain, body), "");
            }
            Member::Class(class) => self.class(declaration, class),
            Member::Exception(base) => {
                let own = base.strip_prefix(self.module).and_then(|rest| rest.strip_prefix('.'));
                let base = self.resolve(own.filter(|own| self.classes.contains(own)).unwrap_or(base));
                self.block(&format!("class {name}({base})"), declaration.doc.as_deref(), "");
            }
            Member::Value(variable) => {
                let annotation = self.resolve(&self.annotator.annotate(variable.type_name, Direction::ToPython));
                self.variable(declaration, &annotation, "");
            }
        }
    }

    fn class(&mut self, declaration: &Declaration, class: &Definition) {
        let name = &declaration.name;
        let members = visible(class.members.iter().map(|(declaration, member)| (&**declaration, member)));
        if members.is_empty() {
            return self.block(&format!("class {name}"), declaration.doc.as_deref(), "");
        }
        _ = writeln!(self.text, "class {name}:");
        self.text.extend(declaration.doc.iter().map(|doc| docstring(doc, INDENT)));
        let owner = (self.module, Some(name.as_str()));
        for (own, member) in members {
            match member {
                class::Member::Constructor(body) => {
                    self.function(&Callable::new(owner, &declaration.clone().into(), Role::Constructor, body), INDENT);
                }
                class::Member::Function(role, body) => {
                    if *role == Role::Plain {
                        self.decorator("staticmethod");
                    }
                    self.function(&Callable::new(owner, &own.clone().into(), *role, body), INDENT);
                }
                class::Member::Getter(_) | class::Member::Setter(_) => self.property(class.accessors(owner, &own.name)),
                class::Member::Value(variable) => {
                    let annotation = self.annotator.annotate(variable.type_name, Direction::ToPython);
                    let annotation = self.resolve(&format!("typing.ClassVar[{annotation}]"));
                    self.variable(own, &annotation, INDENT);
                }
            }
        }
    }

    fn property(&mut self, accessors: [Option<Callable>; 2]) {
        let [getter, setter] = accessors;
        let assigned = setter.as_ref().and_then(|setter| Some(setter.body.declared_types().first()?()));
        let assigned = assigned.map(|rust| self.resolve(&self.annotator.annotate(rust, Direction::FromPython)));
        if let Some(getter) = &getter {
            self.decorator("property");
            self.function(getter, INDENT);
        }
        let Some((setter, assigned)) = setter.zip(assigned) else { return };
        let name = &setter.declaration.name;
        match getter {
            Some(_) => {
                _ = writeln!(self.text, "{INDENT}@{name}.setter");
                self.block(&format!("def {name}(self, value: {assigned}) -> None"), None, INDENT);
            }
            None => self.variable(&setter.declaration, &assigned, INDENT),
        }
    }

    fn decorator(&mut self, name: &str) {
        let name = self.resolve(name);
        _ = writeln!(self.text, "{INDENT}@{name}");
    }

    fn variable(&mut self, declaration: &Declaration, annotation: &str, indent: &str) {
        _ = writeln!(self.text, "{indent}{}: {annotation}", declaration.name);
        self.text.extend(declaration.doc.iter().map(|doc| docstring(doc, indent)));
    }

    fn function(&mut self, callable: &Callable, indent: &str) {
        let Declaration { name, doc, .. } = &*callable.declaration;
        let (name, doc, returns) = match callable.role {
            Role::Constructor => ("__new__", None, "typing.Self".to_owned()),
            _ => (name.as_str(), doc.as_deref(), callable.returns(&self.annotator)),
        };
        let parameters = self.parameter_list(&callable.parameters(&self.annotator), callable.role != Role::Plain);
        let (keyword, returns) =
            (if callable.body.is_coroutine() { "async def" } else { "def" }, self.resolve(&returns));
        self.block(&format!("{keyword} {name}({parameters}) -> {returns}"), doc, indent);
    }

    fn parameter_list(&mut self, parameters: &[Parameter], has_receiver: bool) -> String {
        let mut parts = Vec::new();
        for (index, Parameter { name, kind, annotation, default }) in parameters.iter().enumerate() {
            if *kind == Kind::KeywordOnly && parameters[..index].iter().all(|other| other.kind < Kind::Args) {
                parts.push("*".to_owned());
            }
            let stars = match kind {
                Kind::Args => "*",
                Kind::Kwargs => "**",
                _ => "",
            };
            let annotation = annotation.as_ref().map_or(String::new(), |it| format!(": {}", self.resolve(it)));
            let default = match default {
                Fallback::Required => String::new(),
                Fallback::Unstated => " = ...".to_owned(),
                Fallback::Value(value) => format!(" = {}", literal(value)),
            };
            parts.push(format!("{stars}{name}{annotation}{default}"));
            let is_last_of_kind = parameters.get(index + 1).is_none_or(|next| next.kind != *kind);
            let has_keywords = parameters.last().is_some_and(|last| last.kind == Kind::Kwargs);
            if *kind == Kind::PositionalOnly && is_last_of_kind && (index > 0 || !has_receiver || has_keywords) {
                parts.push("/".to_owned());
            }
        }
        parts.join(", ")
    }

    fn block(&mut self, header: &str, doc: Option<&str>, indent: &str) {
        _ = match doc {
            Some(doc) => write!(self.text, "{indent}{header}:\n{}", docstring(doc, &format!("{indent}{INDENT}"))),
            None => writeln!(self.text, "{indent}{header}: ..."),
        };
    }

    /// Imports what `annotation` names, and gives it as the stub must write it.
    fn resolve(&mut self, annotation: &str) -> String {
        let (mut resolved, mut rest) = (String::new(), annotation);
        while let Some(first) = rest.chars().next() {
            let is_name = first.is_alphabetic() || first == '_';
            let length = match first {
                _ if is_name => rest.find(|next: char| !(next.is_alphanumeric() || "_.".contains(next))),
                '\'' | '"' => rest[1..].find(first).map(|end| end + 2),
                _ => Some(first.len_utf8()),
            };
            let (token, after) = rest.split_at(length.unwrap_or(rest.len()));
            resolved += &if is_name { self.import(token) } else { token.to_owned() };
            rest = after;
        }
        resolved
    }

    fn import(&mut self, path: &str) -> String {
        let head = path.split('.').next().unwrap_or(path);
        let known = WELL_KNOWN.iter().find(|(_, names)| names.contains(&path)).map(|(module, _)| (*module, path));
        let Some((module, name)) = path.rsplit_once('.').or(known).filter(|_| !self.classes.contains(head)) else {
            return path.to_owned();
        };
        let is_well_known = WELL_KNOWN.iter().any(|(known, names)| *known == module && names.contains(&name));
        if is_well_known && !self.taken.contains(name) {
            if module != "builtins" {
                self.imported_names.entry(module.to_owned()).or_default().insert(name.to_owned());
            }
            name.to_owned()
        } else if self.taken.contains(module.split('.').next().unwrap_or(module)) {
            let alias = format!("_{}", module.replace('.', "_"));
            self.imports.insert(format!("import {module} as {alias}"));
            format!("{alias}.{name}")
        } else {
            self.imports.insert(format!("import {module}"));
            format!("{module}.{name}")
        }
    }
}

/// A default as a stub shows it.
fn literal(value: &Data) -> String {
    match value {
        Data::None => Constant::None.to_string(),
        Data::Bool(flag) => Constant::Bool(*flag).to_string(),
        Data::Int(number) => number.to_string(),
        Data::Float(number) if number.is_finite() => Constant::Float(*number).to_string(),
        Data::Text(text) => Constant::text(text).to_string(),
        Data::Name(name) => Constant::text(name).to_string(),
        _ => "...".to_owned(),
    }
}

fn docstring(doc: &str, indent: &str) -> String {
    let mut text = format!("{indent}\"\"\"");
    let mut characters = doc.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\n' if characters.peek() == Some(&'\n') => text.push('\n'),
            '\n' => text.extend(["\n", indent]),
            '\\' => text += "\\\\",
            '"' if characters.peek().is_none_or(|next| *next == '"') => text += "\\\"",
            _ if character.is_control() => _ = write!(text, "\\x{:02x}", u32::from(character)),
            _ => text.push(character),
        }
    }
    text + "\"\"\"\n"
}
