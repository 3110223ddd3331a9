//! Python annotations for Rust types.
//!
//! Serde does not say what a type serialises as, so this goes by `std::any::type_name`. It knows the standard library's
//! types and a few others. Anything else is `Any`, which is never wrong.

const ANY: &str = "typing.Any";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    /// A parameter, which is read from more kinds of object than a result becomes.
    FromPython,
    ToPython,
}

/// Holds the name of each Rust type that a host class holds, and the name of that class.
pub(super) struct Annotator<'a>(pub &'a [(&'static str, String)]);

/// What a Rust type is to Python. The parts are Rust type names.
enum Shape<'a> {
    Simple(&'static str),
    Option(&'a str),
    Result(&'a str),
    List(&'a str),
    Array(&'a str),
    Tuple(Vec<&'a str>),
    Map(&'a str, &'a str),
    Instance(&'a str),
    Object,
    Unknown,
}

/// Splits at each `separator` that is outside all brackets.
fn split(list: &str, separator: char) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |next: char| {
        depth += i32::from("<([".contains(next)) - i32::from(">)]".contains(next));
        next == separator && depth == 0
    };
    list.split(is_separator).map(str::trim).filter(|part| !part.is_empty() && !part.starts_with('\'')).collect()
}

fn shape(rust: &str) -> Shape<'_> {
    let between = |open: char, close: char| rust.strip_prefix(open)?.strip_suffix(close);
    if let Some(target) = rust.strip_prefix('&') {
        return shape(target.strip_prefix("mut ").unwrap_or(target));
    } else if let Some(items) = between('(', ')') {
        return if items.is_empty() { Shape::Simple("None") } else { Shape::Tuple(split(items, ',')) };
    } else if let Some(inside) = between('[', ']') {
        return match split(inside, ';')[..] {
            [item] => Shape::List(item),
            [item, _] => Shape::Array(item),
            _ => Shape::Unknown,
        };
    }
    let (path, arguments) = rust.strip_suffix('>').and_then(|rest| rest.split_once('<')).unwrap_or((rust, ""));
    let (package, name) = (path.split("::").next().unwrap_or(path), path.rsplit("::").next().unwrap_or(path));
    let package = if matches!(package, "core" | "alloc") || package == path { "std" } else { package };
    match (package, name, &split(arguments, ',')[..]) {
        ("std", "bool", _) => Shape::Simple("bool"),
        ("std", "i8" | "i16" | "i32" | "i64" | "i128" | "isize" | "NonZero", _) => Shape::Simple("int"),
        ("std", "u8" | "u16" | "u32" | "u64" | "u128" | "usize", _) => Shape::Simple("int"),
        ("std", "f32" | "f64", _) => Shape::Simple("float"),
        ("std", "char" | "str" | "String" | "Path" | "PathBuf", _) => Shape::Simple("str"),
        ("serde_bytes", "Bytes" | "ByteBuf" | "ByteArray", _) => Shape::Simple("bytes"),
        ("std", "Box" | "Arc" | "Rc" | "Cow", [inner, ..]) | ("pyweft", "Written", [inner]) => shape(inner),
        ("std", "Option", [inner]) => Shape::Option(inner),
        ("std", "Result", [ok, _]) => Shape::Result(ok),
        ("std", "Vec" | "VecDeque" | "LinkedList" | "BinaryHeap" | "HashSet" | "BTreeSet", [item, ..]) => {
            Shape::List(item)
        }
        ("std", "HashMap" | "BTreeMap", [key, value, ..]) => Shape::Map(key, value),
        ("pyweft", "Bytes", _) => Shape::Simple("bytes"),
        ("pyweft", "Timedelta", _) => Shape::Simple("datetime.timedelta"),
        ("pyweft", "Instance", [contents]) => Shape::Instance(contents),
        ("pyweft", "Object", _) => Shape::Object,
        _ => standard_class(package, name).map_or(Shape::Unknown, Shape::Simple),
    }
}

/// The class that another crate's type becomes, if that crate's feature is on.
fn standard_class(package: &str, name: &str) -> Option<&'static str> {
    let features = [
        ("chrono", cfg!(feature = "chrono")),
        ("time", cfg!(feature = "time")),
        ("rust_decimal", cfg!(feature = "rust_decimal")),
        ("uuid", cfg!(feature = "uuid")),
    ];
    features.contains(&(package, true)).then_some(match name {
        "DateTime" | "NaiveDateTime" | "OffsetDateTime" | "PlainDateTime" | "UtcDateTime" => "datetime.datetime",
        "Date" | "NaiveDate" => "datetime.date",
        "NaiveTime" | "Time" => "datetime.time",
        "SignedDuration" | "TimeDelta" => "datetime.timedelta",
        "Decimal" => "decimal.Decimal",
        "Uuid" => "uuid.UUID",
        _ => return None,
    })
}

impl Annotator<'_> {
    pub fn annotate(&self, rust: &str, direction: Direction) -> String {
        let of = |rust: &str| self.annotate(rust, direction);
        let is_read = direction == Direction::FromPython;
        match shape(rust) {
            Shape::Simple(name) => name.to_owned(),
            Shape::Option(inner) => match of(inner) {
                whole if whole == "object" || whole == "None" || whole.ends_with("| None") => whole,
                inner => format!("{inner} | None"),
            },
            Shape::List(item) | Shape::Array(item) if is_read => format!("collections.abc.Iterable[{}]", of(item)),
            Shape::List(item) => format!("list[{}]", of(item)),
            Shape::Array(item) => format!("tuple[{}, ...]", of(item)),
            Shape::Tuple(items) => format!("tuple[{}]", items.into_iter().map(of).collect::<Vec<_>>().join(", ")),
            Shape::Map(key, value) if is_read => format!("collections.abc.Mapping[{}, {}]", of(key), of(value)),
            Shape::Map(key, value) => format!("dict[{}, {}]", of(key), of(value)),
            Shape::Instance(contents) => {
                self.0.iter().find(|(held, _)| *held == contents).map_or(ANY, |(_, class)| class).to_owned()
            }
            Shape::Object if is_read => "object".to_owned(),
            Shape::Object | Shape::Result(_) | Shape::Unknown => ANY.to_owned(),
        }
    }

    /// The annotation of a function's result, where the error of a `Result` is raised.
    pub fn result(&self, rust: &str) -> String {
        self.annotate(if let Shape::Result(ok) = shape(rust) { ok } else { rust }, Direction::ToPython)
    }

    /// The annotation of `*args` or `**kwargs`, which is that of one argument.
    pub fn item(&self, rust: &str) -> String {
        match shape(rust) {
            Shape::List(item) | Shape::Array(item) | Shape::Map(_, item) => self.annotate(item, Direction::FromPython),
            _ => ANY.to_owned(),
        }
    }

    pub fn is_option(rust: &str) -> bool {
        matches!(shape(rust), Shape::Option(_))
    }

    pub fn may_be_mapping(rust: &str) -> bool {
        match shape(rust) {
            Shape::Option(inner) => Annotator::may_be_mapping(inner),
            other => matches!(other, Shape::Map(..) | Shape::Unknown),
        }
    }
}

/// An annotation as `help` shows it.
pub(super) fn abbreviate(annotation: &str) -> String {
    annotation.replace("collections.abc.", "").replace("typing.", "")
}
