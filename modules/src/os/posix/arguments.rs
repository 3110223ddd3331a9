//! Parameters that name files: paths, descriptors, and either.

use std::ffi::{CStr, CString};

use pyweft_objects::prelude::*;
use pyweft_objects::text::{fs_decode, fs_encode};
use pyweft_system::files::{Name, Target, WORKING_DIRECTORY};

use crate::os::descriptors::Descriptors;

fn is_text(value: &Value) -> bool {
    value.is_a::<Str>() || value.is_a::<Bytes>()
}

/// The `str` or `bytes` that `path` stands for. `None` if it is not a path.
fn find_fspath(path: &Value, t: &mut Thread) -> PyResult<Option<Value>> {
    if is_text(path) {
        return Ok(Some(path.clone()));
    }
    let Some(method) = path.get_special(name!("__fspath__"), t)?.and_then(Value::unless_none) else { return Ok(None) };
    let result = method.call0(t)?;
    if !is_text(&result) {
        let (class, given) = (path.class().name(), result.class().name());
        return Err(type_error(format!("expected {class}.__fspath__() to return str or bytes, not {given}")));
    }
    Ok(Some(result))
}

/// `os.fspath`.
pub fn fspath(path: &Value, t: &mut Thread) -> PyResult<Value> {
    find_fspath(path, t)?
        .ok_or_else(|| type_error(format!("expected str, bytes or os.PathLike object, not {}", path.class().name())))
}

fn encode(text: &Value, t: &mut Thread) -> PyResult<Option<CString>> {
    let mut bytes = match text.downcast::<Bytes>() {
        Some(bytes) => memory::copy(bytes.as_bytes())?,
        None => fs_encode(text.convert(t)?, t)?,
    };
    memory::reserve(&mut bytes, 1)?;
    Ok(CString::new(bytes).ok())
}

/// A path, an argument of a program or a variable, as the system wants it.
pub fn c_string(path: &Value, t: &mut Thread) -> PyResult<CString> {
    encode(&fspath(path, t)?, t)?.ok_or_else(|| value_error("embedded null byte"))
}

/// A parameter that takes a `str`, `bytes` or `os.PathLike`.
pub struct FsPath {
    /// The `str` or `bytes`, for errors to name.
    pub object: Value,
    pub encoded: CString,
}

impl FsPath {
    /// `kinds` is what the error says is allowed.
    fn convert(value: &Value, site: Site, kinds: &str, t: &mut Thread) -> PyResult<FsPath> {
        let (function, parameter) = site.names().unwrap_or(("", "path"));
        let separator = if function.is_empty() { "" } else { ": " };
        let Some(object) = find_fspath(value, t)? else {
            let given = value.class().name();
            return Err(type_error(format!("{function}{separator}{parameter} should be {kinds}, not {given}")));
        };
        let encoded = encode(&object, t)?
            .ok_or_else(|| value_error(format!("{function}{separator}embedded null character in {parameter}")))?;
        Ok(FsPath { object, encoded })
    }

    pub fn as_c_str(&self) -> &CStr {
        &self.encoded
    }

    /// The path as it leads from a `dir_fd` parameter.
    pub(super) fn under(&self, directory: &Nullable<InPlaceOfPath>) -> Name<'_> {
        Name { start: start(directory), path: &self.encoded }
    }
}

impl FromArg<'_> for FsPath {
    fn from_arg(value: &Value, site: Site, t: &mut Thread) -> PyResult<FsPath> {
        FsPath::convert(value, site, "string, bytes or os.PathLike", t)
    }
}

/// A name from the system, as `bytes` if `like` is and else as `str`.
pub(super) fn name_like(like: &Value, name: &[u8], t: &mut Thread) -> PyResult<Value> {
    Ok(if like.is_a::<Bytes>() { Bytes::new(name)?.into() } else { fs_decode(name, t)?.into() })
}

/// A parameter that takes a descriptor's number. It holds the number to give the system.
#[derive(Clone, Copy, Trace)]
pub struct Descriptor(pub i32);

impl Descriptor {
    pub fn resolve(number: i32, t: &Thread) -> Descriptor {
        Descriptor(Descriptors::of(t).resolve(number))
    }
}

impl FromArg<'_> for Descriptor {
    fn from_arg(value: &Value, _: Site, t: &mut Thread) -> PyResult<Descriptor> {
        Ok(Descriptor::resolve(value.convert(t)?, t))
    }
}

fn warn_of_bool(value: &Value, t: &mut Thread) -> PyResult<()> {
    value.as_bool().map_or(Ok(()), |_| t.warn::<exceptions::RuntimeWarning>("bool is used as a file descriptor"))
}

/// A parameter that takes a descriptor, or an object with `fileno`.
pub struct HasDescriptor(pub Descriptor);

impl FromArg<'_> for HasDescriptor {
    fn from_arg(value: &Value, _: Site, t: &mut Thread) -> PyResult<HasDescriptor> {
        Ok(HasDescriptor(Descriptor::resolve(value.convert::<Fileno>(t)?.0, t)))
    }
}

/// As [`HasDescriptor`], but it holds the number that the program gave.
pub struct Fileno(pub i32);

impl FromArg<'_> for Fileno {
    fn from_arg(value: &Value, _: Site, t: &mut Thread) -> PyResult<Fileno> {
        warn_of_bool(value, t)?;
        let number = match value.is_int() {
            true => value.clone(),
            false => {
                let method = value.find_attr(name!("fileno"), t)?;
                method.ok_or_else(|| type_error("argument must be an int, or have a fileno() method."))?.call0(t)?
            }
        };
        if !number.is_int() {
            return Err(type_error("fileno() returned a non-integer"));
        }
        match number.convert(t)? {
            number @ 0.. => Ok(Fileno(number)),
            number => Err(value_error(format!("file descriptor cannot be a negative integer ({number})"))),
        }
    }
}

/// A descriptor that stands for a path, or for the directory that a path starts from.
pub(super) struct InPlaceOfPath(Descriptor);

impl FromArg<'_> for InPlaceOfPath {
    fn from_arg(value: &Value, _: Site, t: &mut Thread) -> PyResult<InPlaceOfPath> {
        if !value.has_special(name!("__index__"), t) {
            return Err(type_error(format!("argument should be integer or None, not {}", value.class().name())));
        }
        warn_of_bool(value, t)?;
        match value.to_clamped_isize(t)? {
            number if number > i32::MAX as isize => Err(overflow_error("fd is greater than maximum")),
            number if number < i32::MIN as isize => Err(overflow_error("fd is less than minimum")),
            number => Ok(InPlaceOfPath(Descriptor::resolve(number as i32, t))),
        }
    }
}

/// The directory that a `dir_fd` parameter means.
pub(super) fn start(directory: &Nullable<InPlaceOfPath>) -> i32 {
    directory.0.as_ref().map_or(WORKING_DIRECTORY, |directory| directory.0.0)
}

/// A `dir_fd` parameter as audit hooks see it.
pub(super) fn audited(directory: &Nullable<InPlaceOfPath>) -> i32 {
    directory.0.as_ref().map_or(-1, |directory| directory.0.0)
}

pub(super) enum Place {
    Path(CString),
    Open(Descriptor),
}

/// A parameter that takes a path or a descriptor.
pub(super) struct PathOrDescriptor {
    pub object: Value,
    pub place: Place,
}

impl PathOrDescriptor {
    /// The file, with a path that starts from the working directory and is followed to its end.
    pub fn target(&self) -> Target<'_> {
        self.target_under(&Nullable(None), true)
    }

    pub fn target_under(&self, directory: &Nullable<InPlaceOfPath>, follows: bool) -> Target<'_> {
        match &self.place {
            Place::Path(path) if follows => Target::Named(Name { start: start(directory), path }),
            Place::Path(path) => Target::Link(Name { start: start(directory), path }),
            Place::Open(file) => Target::Open(file.0),
        }
    }

    /// Refuses the options that only a path can have.
    pub fn check(&self, function: &str, directory: &Nullable<InPlaceOfPath>, follows: bool) -> PyResult<()> {
        match self.place {
            Place::Open(_) if directory.0.is_some() => {
                Err(value_error(format!("{function}: can't specify both dir_fd and fd")))
            }
            Place::Open(_) if !follows => {
                Err(value_error(format!("{function}: cannot use fd and follow_symlinks together")))
            }
            _ => Ok(()),
        }
    }
}

impl From<FsPath> for PathOrDescriptor {
    fn from(path: FsPath) -> PathOrDescriptor {
        PathOrDescriptor { object: path.object, place: Place::Path(path.encoded) }
    }
}

impl FromArg<'_> for PathOrDescriptor {
    fn from_arg(value: &Value, site: Site, t: &mut Thread) -> PyResult<PathOrDescriptor> {
        if !is_text(value) && value.has_special(name!("__index__"), t) {
            let place = Place::Open(value.convert::<InPlaceOfPath>(t)?.0);
            return Ok(PathOrDescriptor { object: value.clone(), place });
        }
        let takes_none = matches!(site.names(), Some(("listdir" | "scandir", _)));
        let kinds = if takes_none {
            "string, bytes, os.PathLike, integer or None"
        } else {
            "string, bytes, os.PathLike or integer"
        };
        FsPath::convert(value, site, kinds, t).map(PathOrDescriptor::from)
    }
}
