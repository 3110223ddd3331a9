//! `_sqlite3`, on the bundled SQLite.
//!
//! A `Connection` is the Python object, and its `Link` is one opened database: `__init__` may replace it while cursors
//! still use the old one. Everything reaches SQLite through `Link::run`, and comes back through `callbacks.rs`.

mod adapting;
mod backup;
mod blob;
mod callbacks;
mod connection;
mod cursor;
mod errors;
mod extending;
mod groups;
mod link;
mod reading;
mod row;
mod statement;
mod transactions;

use std::ffi::CString;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::builtins::ByteArray;
use pyweft_objects::prelude::*;
use pyweft_objects::support::{Builtin, Static};
use pyweft_sqlite::constants;

use adapting::PrepareProtocol;
use connection::Connection;

const PARSE_DECLTYPES: i32 = 1;
const PARSE_COLNAMES: i32 = 2;

/// The module's settings.
#[derive(Trace)]
struct Registry {
    adapters: Ref<Dict>,
    converters: Ref<Dict>,
    /// Whether a type that SQLite stores directly has an adapter, so that every parameter must be looked up.
    adapts_plain_types: AtomicBool,
    reports_callback_errors: AtomicBool,
}

impl Default for Registry {
    fn default() -> Registry {
        Registry {
            adapters: Dict::new(),
            converters: Dict::new(),
            adapts_plain_types: false.into(),
            reports_callback_errors: false.into(),
        }
    }
}

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    link::namespace(t)?;
    module.add_functions(Sqlite::functions(), t)?;
    module.add_class::<Connection>(t)?;
    module.add_class::<cursor::Cursor>(t)?;
    module.add_class::<blob::Blob>(t)?;
    module.add_class::<row::Row>(t)?;
    module.add_class::<PrepareProtocol>(t)?;
    errors::add_classes(module, t)?;
    let own = [
        ("PARSE_DECLTYPES", PARSE_DECLTYPES),
        ("PARSE_COLNAMES", PARSE_COLNAMES),
        ("LEGACY_TRANSACTION_CONTROL", transactions::LEGACY),
        ("threadsafety", 3),
    ];
    for (name, number) in
        [constants::RESULT_CODES, constants::ACTIONS, constants::LIMITS, constants::SWITCHES, &own].concat()
    {
        module.add(name, number, t)?;
    }
    let registry = t.state::<Registry>();
    module.add("adapters", &registry.adapters, t)?;
    module.add("converters", &registry.converters, t)?;
    module.add("sqlite_version", pyweft_sqlite::version(), t)
}

/// A parameter that SQLite takes as a C string.
struct CText(CString);

impl CText {
    fn of(text: &str) -> PyResult<CText> {
        let mut bytes = memory::with_capacity(text.len() + 1)?;
        memory::append(&mut bytes, text.as_bytes())?;
        CString::new(bytes).map(CText).map_err(|_| value_error("embedded null character"))
    }

    fn main_schema() -> CText {
        CText(c"main".into())
    }
}

impl FromArg<'_> for CText {
    fn from_arg(value: &Value, site: Site, t: &mut Thread) -> PyResult<CText> {
        CText::of(<&Str>::from_arg(value, site, t)?.to_str()?)
    }
}

/// Calls a method of a table that its class does not list. The listed method looks at the unbound call, and then has
/// this one bind it.
fn call_in(table: &[Static<Builtin>], name: &str, this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
    let method = table.iter().map(Static::payload).find(|method| method.name() == name);
    args.after(this, |args| method.ok_or_else(|| system_error("a method is missing from its table"))?.call(args, t))
}

/// Warns if `function` was given more than the database by position.
fn warn_about_positions(function: &str, args: Args<'_>, t: &mut Thread) -> PyResult<()> {
    if args.positional().len() <= 1 {
        return Ok(());
    }
    t.warn::<exceptions::DeprecationWarning>(format!(
        "Passing more than 1 positional argument to {function}() is deprecated. Parameters 'timeout', 'detect_types', \
         'isolation_level', 'check_same_thread', 'factory', 'cached_statements' and 'uri' will become keyword-only \
         parameters in Python 3.15."
    ))
}

struct Sqlite;

#[functions("_sqlite3")]
impl Sqlite {
    /// connect(database, timeout=5.0, detect_types=0, isolation_level='', check_same_thread=True, factory=Connection,
    /// cached_statements=128, uri=False, *, autocommit=LEGACY_TRANSACTION_CONTROL)
    ///
    /// Open a database file, or a database in memory if the name is ":memory:".
    fn connect(args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        warn_about_positions("sqlite3.connect", args, t)?;
        let factory = args.positional().get(5).or_else(|| args.keywords().get("factory"));
        factory.unwrap_or(Connection::class().as_value()).call_with(args, t)
    }

    /// Whether the text ends with a whole SQL statement.
    fn complete_statement(#[named] statement: CText) -> bool {
        pyweft_sqlite::is_complete(&statement.0)
    }

    /// Have `adapter` turn each parameter of exactly this type into a value that SQLite can store.
    fn register_adapter(#[rename("type")] class: &Value, adapter: Value, t: &mut Thread) -> PyResult<()> {
        let registry = t.state::<Registry>();
        if [Int::class(), Float::class(), Str::class(), ByteArray::class()].iter().any(|plain| class.is(*plain)) {
            registry.adapts_plain_types.store(true, Relaxed);
        }
        registry.adapters.insert((class, PrepareProtocol::class()), adapter, t).map(drop)
    }

    /// Have `converter` turn the bytes of each column of this type into an object.
    fn register_converter(typename: &Ref<Str>, converter: Value, t: &mut Thread) -> PyResult<()> {
        let name = typename.as_value().call_method(name!("upper"), &[], t)?;
        t.state::<Registry>().converters.insert(name, converter, t).map(drop)
    }

    /// Choose whether exceptions in callbacks go to `sys.unraisablehook`.
    fn enable_callback_tracebacks(enable: i32, t: &mut Thread) {
        t.state::<Registry>().reports_callback_errors.store(enable != 0, Relaxed);
    }

    /// The object as adapted to the protocol, or else `alt`.
    fn adapt(obj: &Value, proto: Option<&Value>, alt: Option<Value>, t: &mut Thread) -> PyResult<Value> {
        let adapted = adapting::adapt(obj, proto.unwrap_or(PrepareProtocol::class().as_value()), t)?;
        adapted.or(alt).ok_or_else(|| errors::misuse("can't adapt"))
    }
}
