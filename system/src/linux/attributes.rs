//! Extended attributes.

use std::ffi::CStr;

use rustix::fs::{self, XattrFlags};

use crate::Result;
use crate::descriptor::borrow;
use crate::files::{Target, WORKING_DIRECTORY, without_following};

pub const IS_SUPPORTED: bool = true;

/// No value, and no list of names, is longer.
pub(crate) const LARGEST: usize = 1 << 16;

/// These system calls take no directory for a path to start from.
fn from_working_directory<R>(target: Target<'_>, call: impl FnOnce(Target<'_>) -> Result<R>) -> Result<R> {
    match target {
        Target::Link(name) if name.start != WORKING_DIRECTORY => without_following(name, call),
        _ => call(target),
    }
}

/// Makes the one of three system calls that suits the target.
macro_rules! on_file {
    ($target:ident, [$named:ident, $of_link:ident, $of_open:ident], $($argument:expr),*) => {
        from_working_directory($target, |target| {
            Ok(match target {
                Target::Named(name) => fs::$named(name.path, $($argument),*),
                Target::Link(name) => fs::$of_link(name.path, $($argument),*),
                Target::Open(file) => fs::$of_open(borrow(file), $($argument),*),
            }?)
        })
    };
}

pub fn get(target: Target<'_>, attribute: &CStr) -> Result<Vec<u8>> {
    let mut value = vec![0_u8; LARGEST];
    let length = on_file!(target, [getxattr, lgetxattr, fgetxattr], attribute, &mut value[..])?;
    value.truncate(length);
    Ok(value)
}

pub fn set(target: Target<'_>, attribute: &CStr, value: &[u8], flags: u32) -> Result<()> {
    on_file!(target, [setxattr, lsetxattr, fsetxattr], attribute, value, XattrFlags::from_bits_retain(flags))
}

pub fn remove(target: Target<'_>, attribute: &CStr) -> Result<()> {
    on_file!(target, [removexattr, lremovexattr, fremovexattr], attribute)
}

pub fn list(target: Target<'_>) -> Result<Vec<Vec<u8>>> {
    let mut names = vec![0_u8; LARGEST];
    let length = on_file!(target, [listxattr, llistxattr, flistxattr], &mut names[..])?;
    Ok(names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()).map(Vec::from).collect())
}
