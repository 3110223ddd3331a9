//! `_csv`: reading and writing comma-separated values.

mod dialect;
mod reader;
mod writer;

use std::sync::atomic::AtomicIsize;
use std::sync::atomic::Ordering::Relaxed;

use dialect::{Dialect, Quoting};
use pyweft_objects::prelude::*;
use reader::Reader;
use writer::Writer;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Functions::functions(), t)?;
    module.add_class::<Error>(t)?;
    module.add_class::<Dialect>(t)?;
    module.add("Reader", Reader::class(), t)?;
    module.add("Writer", Writer::class(), t)?;
    module.add("_dialects", &t.state::<Settings>().dialects, t)?;
    Quoting::ALL.into_iter().try_for_each(|(name, quoting)| module.add(name, quoting as u8, t))
}

/// Text that is not valid in a dialect, or a row that cannot be written in it.
#[class(module = "_csv", base = exceptions::Exception, subclassable)]
struct Error;

fn csv_error(message: impl AsRef<str>) -> Raised {
    Raised::new::<Error>(message)
}

#[derive(Trace)]
struct Settings {
    dialects: Ref<Dict>,
    field_limit: AtomicIsize,
}

impl Default for Settings {
    fn default() -> Self {
        Settings { dialects: Dict::new(), field_limit: (128 * 1024).into() }
    }
}

struct Functions;

#[functions("_csv")]
impl Functions {
    /// An iterator over the rows in an iterable of lines. Keywords override the dialect's attributes.
    fn reader(
        iterable: &Value,
        #[shown("'excel'")] dialect: Option<Value>,
        options: Keywords<'_>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        Ok(Value::new(Reader::new(iterable.get_iter(t)?, Dialect::resolve(dialect, options, t)?)))
    }

    /// An object that writes rows to a file. Keywords override the dialect's attributes.
    fn writer(
        fileobj: &Value,
        #[shown("'excel'")] dialect: Option<Value>,
        options: Keywords<'_>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let write = fileobj.find_attr(name!("write"), t)?.filter(|write| write.is_callable(t));
        let write = write.ok_or_else(|| type_error("argument 1 must have a \"write\" method"))?;
        Ok(Value::new(Writer { write, dialect: Dialect::resolve(dialect, options, t)? }))
    }

    /// Gives a dialect a name.
    fn register_dialect(
        name: &Value,
        #[shown("'excel'")] dialect: Option<Value>,
        options: Keywords<'_>,
        t: &mut Thread,
    ) -> PyResult<()> {
        if !name.is_a::<Str>() {
            return Err(type_error("dialect name must be a string"));
        }
        let dialect = Dialect::resolve(dialect, options, t)?;
        t.state::<Settings>().dialects.insert(name, dialect, t).map(drop)
    }

    /// Forgets the dialect with this name.
    fn unregister_dialect(#[named] name: &Value, t: &mut Thread) -> PyResult<()> {
        t.state::<Settings>().dialects.remove(name, t)?.map(drop).ok_or_else(|| csv_error("unknown dialect"))
    }

    /// The dialect with this name.
    fn get_dialect(#[named] name: &Value, t: &mut Thread) -> PyResult<Value> {
        t.state::<Settings>().dialects.get(name, t)?.ok_or_else(|| csv_error("unknown dialect"))
    }

    /// The names of the dialects.
    fn list_dialects(t: &mut Thread) -> PyResult<Vec<Value>> {
        t.state::<Settings>().dialects.as_value().to_vec(t)
    }

    /// The most characters that a field may have. With an argument, that becomes the limit afterwards.
    fn field_size_limit(#[named] new_limit: Option<&Value>, t: &mut Thread) -> PyResult<isize> {
        let settings = t.state::<Settings>();
        match new_limit {
            None => Ok(settings.field_limit.load(Relaxed)),
            Some(limit) if limit.is_exactly::<Int>() => Ok(settings.field_limit.swap(limit.convert(t)?, Relaxed)),
            Some(_) => Err(type_error("limit must be an integer")),
        }
    }
}
