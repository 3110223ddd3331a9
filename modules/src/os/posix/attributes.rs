//! Extended attributes, which `shutil` copies along with files.

use std::ffi::CStr;

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;
use pyweft_system::files::Target;
use pyweft_system::folders::Use;
use pyweft_system::{Errno, attributes};

use super::arguments::{PathOrDescriptor, Place, name_like};
use super::{Access, FsPath};

/// `changed` is the attribute that the call sets or removes, if it does.
fn on_file<R>(
    function: &str,
    path: &PathOrDescriptor,
    follows: bool,
    changed: Option<&CStr>,
    t: &mut Thread,
    call: impl Fn(Target<'_>) -> pyweft_system::Result<R> + Sync,
) -> PyResult<R> {
    path.check(function, &Nullable(None), follows)?;
    let target = path.target_under(&Nullable(None), follows);
    let (access, usage) = (Access::of(t)?, if changed.is_some() { Use::Change } else { Use::Read });
    // The other namespaces hold privileges and security labels.
    let is_refused = access.is_by_folder() && changed.is_some_and(|name| !name.to_bytes().starts_with(b"user."));
    access.call(target, usage, &[&path.object], t, |file| if is_refused { Err(Errno::PERM) } else { call(file) })
}

pub struct Attributes;

#[functions("posix")]
impl Attributes {
    /// The value of a file's extended attribute.
    fn getxattr(
        #[named] path: PathOrDescriptor,
        attribute: FsPath,
        #[keyword_only]
        #[default(true)]
        follow_symlinks: bool,
        t: &mut Thread,
    ) -> PyResult<Ref<Bytes>> {
        audit!(t, "os.getxattr", &path.object, &attribute.object);
        let name = attribute.as_c_str();
        Bytes::new(&on_file("getxattr", &path, follow_symlinks, None, t, |file| attributes::get(file, name))?)
    }

    /// Sets a file's extended attribute.
    fn setxattr(
        #[named] path: PathOrDescriptor,
        attribute: FsPath,
        value: &Value,
        #[default(0)] flags: u32,
        #[keyword_only]
        #[default(true)]
        follow_symlinks: bool,
        t: &mut Thread,
    ) -> PyResult<()> {
        audit!(t, "os.setxattr", &path.object, &attribute.object, value, flags);
        let (name, value) = (attribute.as_c_str(), value.convert::<BytesLike>(t)?.to_vec(t)?);
        on_file("setxattr", &path, follow_symlinks, Some(name), t, |file| attributes::set(file, name, &value, flags))
    }

    /// Removes a file's extended attribute.
    fn removexattr(
        #[named] path: PathOrDescriptor,
        attribute: FsPath,
        #[keyword_only]
        #[default(true)]
        follow_symlinks: bool,
        t: &mut Thread,
    ) -> PyResult<()> {
        audit!(t, "os.removexattr", &path.object, &attribute.object);
        let name = attribute.as_c_str();
        on_file("removexattr", &path, follow_symlinks, Some(name), t, |file| attributes::remove(file, name))
    }

    /// The names of the extended attributes of a file, or of the working directory.
    fn listxattr(
        #[named] path: Nullable<PathOrDescriptor>,
        #[keyword_only]
        #[default(true)]
        follow_symlinks: bool,
        t: &mut Thread,
    ) -> PyResult<Vec<Value>> {
        let path = path.0.unwrap_or_else(|| PathOrDescriptor { object: Value::NONE, place: Place::Path(c".".into()) });
        audit!(t, "os.listxattr", &path.object);
        let names = on_file("listxattr", &path, follow_symlinks, None, t, super::embedded::list_attributes)?;
        names.iter().map(|name| name_like(Value::none(), name, t)).collect()
    }
}
