//! Extended attributes, which `shutil` copies along with files.

use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;
use rustix::fs::{self, XattrFlags};

use super::arguments::{PathOrDescriptor, Place, name_like};
use super::{FsPath, file_call};

/// No value, and no list of names, is longer.
pub(super) const LARGEST: usize = 1 << 16;

/// Makes the one of three system calls that suits a path that is followed, one that is not, or a descriptor.
macro_rules! on_file {
    ($path:ident, $follows:ident, $t:ident, [$followed:ident, $of_link:ident, $of_open:ident], $($argument:expr),*) => {{
        $path.check(stringify!($followed), &Nullable(None), $follows)?;
        file_call(&[&$path.object], $t, || match &$path.place {
            Place::Path(path) if $follows => fs::$followed(path, $($argument),*),
            Place::Path(path) => fs::$of_link(path, $($argument),*),
            Place::Open(file) => fs::$of_open(file, $($argument),*),
        })
    }};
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
        let (name, mut value) = (attribute.as_c_str(), vec![0_u8; LARGEST]);
        let length = on_file!(path, follow_symlinks, t, [getxattr, lgetxattr, fgetxattr], name, &mut value[..])?;
        Bytes::new(&value[..length])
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
        let flags = XattrFlags::from_bits_retain(flags);
        on_file!(path, follow_symlinks, t, [setxattr, lsetxattr, fsetxattr], name, &value, flags)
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
        on_file!(path, follow_symlinks, t, [removexattr, lremovexattr, fremovexattr], name)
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
        let mut names = vec![0_u8; LARGEST];
        let length = on_file!(path, follow_symlinks, t, [listxattr, llistxattr, flistxattr], &mut names[..])?;
        let names = names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty());
        names.map(|name| name_like(Value::none(), name, t)).collect()
    }
}
