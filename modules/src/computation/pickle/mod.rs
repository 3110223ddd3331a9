//! `_pickle`: the pickler and the unpickler that `pickle` uses.
//!
//! `dump/` and `load/` each have a class for Python (`Pickler`, `Unpickler`) and the machine that does one call's
//! work (`Writer`, `Reader`). The module's four functions run a machine without making the class.

mod buffer;
mod dump;
mod hooks;
mod load;
mod names;
mod opcodes;

use load::Setting;
use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    names::Registries::load(t)?;
    module.add_functions(Functions::functions(), t)?;
    module.add_class::<PickleError>(t)?;
    module.add_class::<PicklingError>(t)?;
    module.add_class::<UnpicklingError>(t)?;
    module.add_class::<buffer::PickleBuffer>(t)?;
    module.add_class::<dump::Pickler>(t)?;
    module.add_class::<load::Unpickler>(t)
}

const HIGHEST_PROTOCOL: u8 = 5;

/// The base of the errors of pickling and unpickling.
#[class(module = "_pickle", base = exceptions::Exception, subclassable)]
struct PickleError;

/// An object that cannot be pickled.
#[class(module = "_pickle", base = PickleError, subclassable)]
struct PicklingError;

/// Data that is not a valid pickle.
#[class(module = "_pickle", base = PickleError, subclassable)]
struct UnpicklingError;

#[cold]
fn pickling_error(message: impl AsRef<str>) -> Raised {
    Raised::new::<PicklingError>(message)
}

#[cold]
fn unpickling_error(message: impl AsRef<str>) -> Raised {
    Raised::new::<UnpicklingError>(message)
}

struct Functions;

#[functions("_pickle")]
impl Functions {
    /// Writes the pickle of `obj` to a binary file.
    fn dump(
        #[named] obj: &Value,
        file: &Value,
        protocol: Nullable<i64>,
        #[keyword_only]
        #[default(true)]
        fix_imports: bool,
        buffer_callback: Nullable<Value>,
        t: &mut Thread,
    ) -> PyResult<()> {
        let options = dump::Options::new(protocol.0, fix_imports, buffer_callback.0)?.writing_to(file, t)?;
        dump::Writer::new(options, &Locked::default()).dump(obj, t).map(drop)
    }

    /// The pickle of `obj`, as bytes.
    fn dumps(
        #[named] obj: &Value,
        protocol: Nullable<i64>,
        #[keyword_only]
        #[default(true)]
        fix_imports: bool,
        buffer_callback: Nullable<Value>,
        t: &mut Thread,
    ) -> PyResult<Vec<u8>> {
        let options = dump::Options::new(protocol.0, fix_imports, buffer_callback.0)?;
        dump::Writer::new(options, &Locked::default()).dump(obj, t)
    }

    /// Reads one pickled object from a binary file.
    fn load(
        #[named] file: &Value,
        #[keyword_only]
        #[default(true)]
        fix_imports: bool,
        #[default(Setting::Default("ASCII"))] encoding: Setting,
        #[default(Setting::Default("strict"))] errors: Setting,
        buffers: Nullable<&Value>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let input = load::Input::of_file(load::File::new(file, t)?);
        let options = load::Options::new(fix_imports, encoding, errors, buffers.0, t)?;
        load::Reader::new(input, options, &Locked::default(), None).load(t)
    }

    /// Reads one pickled object from bytes, and ignores any that follow it.
    fn loads(
        data: BytesLike,
        #[keyword_only]
        #[default(true)]
        fix_imports: bool,
        #[default(Setting::Default("ASCII"))] encoding: Setting,
        #[default(Setting::Default("strict"))] errors: Setting,
        buffers: Nullable<&Value>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let input = load::Input::of_bytes(data.snapshot(t)?);
        let options = load::Options::new(fix_imports, encoding, errors, buffers.0, t)?;
        load::Reader::new(input, options, &Locked::default(), None).load(t)
    }
}
