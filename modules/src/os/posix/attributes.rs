//! Extended attributes, which `shutil` copies along with files.

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;
use pyweft_system::attributes;
use pyweft_system::files::Target;

use super::arguments::{PathOrDescriptor, Place, name_like};
use super::{FsPath, file_call};

fn on_file<R>(
    function: &str,
    path: &PathOrDescriptor,
    follows: bool,
    t: &mut Thread,
    call: impl Fn(Target<'_>) -> pyweft_system::Result<R> + Sync,
) -> PyResult<R> {
    path.check(function, &Nullable(None), follows)?;
    let target = path.target_under(&Nullable(None), follows);
    file_call(&[&path.object], t, || call(target))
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
        Bytes::new(&on_file("getxattr", &path, follow_symlinks, t, |file| attributes::get(file, name))?)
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
        on_file("setxattr", &path, follow_symlinks, t, |file| attributes::set(file, name, &value, flags))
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
        on_file("removexattr", &path, follow_symlinks, t, |file| attributes::remove(file, name))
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
        let names = on_file("listxattr", &path, follow_symlinks, t, super::embedded::list_attributes)?;
        names.iter().map(|name| name_like(Value::none(), name, t)).collect()
    }
}
