//! Calling C functions.

use std::sync::Arc;

use pyweft_ffi::CType;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::while_detached;
use pyweft_system::Errno;

use super::data::CData;
use super::number::Number;
use super::{non_null, trust};

/// The thread's copy of `errno`, which calls with `use_errno` swap with the real one.
#[derive(Default)]
pub(super) struct SavedErrno(pub i32);

/// Runs C code detached, and lends the thread to any callback that the code makes.
pub(super) fn run_foreign<R>(t: &mut Thread, body: impl FnOnce() -> R + Send) -> R {
    t.lend(|| while_detached(body))
}

/// A description is `None`, a `Number`, the `_type_` of another simple type, or a tuple of a structure's fields.
fn c_type(description: &Value, t: &mut Thread) -> PyResult<CType> {
    t.check_stack(" while describing a structure")?;
    t.poll()?;
    if description.is_none() {
        return Ok(CType::Void);
    } else if let Some(number) = description.downcast::<Number>() {
        return Ok(number.c_type());
    } else if let Some(fields) = description.downcast::<Tuple>() {
        return c_types(fields, t).map(CType::Structure);
    }
    match description.convert::<&str>(t)? {
        "g" => Ok(CType::LongDouble),
        "F" => Ok(CType::FloatComplex),
        "D" => Ok(CType::DoubleComplex),
        "G" => Ok(CType::LongDoubleComplex),
        _ => Err(value_error("C has no such type")),
    }
}

fn c_types(descriptions: &Tuple, t: &mut Thread) -> PyResult<Vec<CType>> {
    memory::try_collect(descriptions.items().iter().map(|description| c_type(description, t)))
}

/// Fills the place of an argument or a result. `bytes` gives its address, and an instance gives its contents.
pub(super) fn pack(description: &Value, value: &Value, place: &mut [u8], t: &mut Thread) -> PyResult<()> {
    if let Some(data) = value.downcast::<CData>() {
        let region = data.region(t);
        let size = region.size().min(place.len());
        return region.read(0, size, t, |bytes| place[..size].copy_from_slice(bytes));
    }
    let number: &Number = description.convert(t)?;
    let address = match value.downcast::<Bytes>() {
        None => return number.encode(value, place, t),
        Some(bytes) if Bytes::is_terminated(bytes) => bytes.as_bytes().as_ptr().expose_provenance(),
        Some(bytes) if bytes.as_bytes().is_empty() => c"".as_ptr().expose_provenance(),
        Some(_) => return Err(type_error("a subclass of bytes cannot be passed in place")),
    };
    number.encode(&address.into(), place, t)
}

/// The types that a C function gives and takes.
#[derive(Trace)]
#[class(name = "Signature", module = "_cdata", methods)]
pub struct Signature {
    #[trace(skip, clone)]
    pub(super) prepared: Arc<pyweft_ffi::Signature>,
    pub(super) result: Value,
    pub(super) arguments: Ref<Tuple>,
    _charge: memory::Charge,
}

#[methods]
impl Signature {
    fn __new__(_class: &Ref<Type>, result: Value, arguments: Ref<Tuple>, t: &mut Thread) -> PyResult<Ref<Self>> {
        trust(t)?;
        let prepared = pyweft_ffi::Signature::new(c_type(&result, t)?, &c_types(&arguments, t)?);
        let prepared = Arc::new(prepared.ok_or_else(|| runtime_error("ffi_prep_cif failed"))?);
        // The description of a type is about as big as a value of it.
        let _charge = memory::Charge::checked(size_of::<pyweft_ffi::Signature>() + 2 * prepared.frame_size())?;
        Ref::with_class(Signature::class(), Signature { prepared, result, arguments, _charge })
    }

    /// Calls the function at an address. The result is stored in `into` if there is one, and else given as a number.
    fn call(
        &self,
        address: usize,
        use_errno: bool,
        into: Nullable<&CData>,
        #[rest] args: &[Value],
        t: &mut Thread,
    ) -> PyResult<Value> {
        let (trust, function) = (trust(t)?, non_null(address)?);
        if args.len() != self.arguments.items().len() {
            return Err(type_error("the arguments do not fit the signature"));
        }
        memory::check(self.prepared.frame_size())?;
        let mut frame = self.prepared.frame();
        for (index, (description, value)) in self.arguments.items().iter().zip(args).enumerate() {
            pack(description, value, frame.argument(index), t)?;
        }
        let before = use_errno.then(|| Errno(t.local::<SavedErrno>().0));
        let after = run_foreign(t, || {
            frame.call(trust, function, |call| {
                before.into_iter().for_each(Errno::restore);
                call();
                Errno::last()
            })
        });
        if use_errno {
            t.local::<SavedErrno>().0 = after.0;
        }
        let result = frame.result();
        match into.0 {
            Some(data) => {
                let region = data.region(t);
                region.write(0, &result[..result.len().min(region.size())], t).map(Value::from)
            }
            None => Ok(self.result.downcast::<Number>().map(|number| number.decode(result)).into()),
        }
    }
}

pub struct Errors;

#[functions("_cdata")]
impl Errors {
    fn get_errno(t: &mut Thread) -> i32 {
        t.local::<SavedErrno>().0
    }

    /// Gives the number that it replaces.
    fn set_errno(number: i32, t: &mut Thread) -> i32 {
        std::mem::replace(&mut t.local::<SavedErrno>().0, number)
    }
}
