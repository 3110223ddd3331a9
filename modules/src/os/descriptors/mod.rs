//! Which descriptors an interpreter may name, and how many it may have open.
//!
//! The `pyweft` command owns its process, so it may name any. An embedded interpreter has a [`Table`] of those that it
//! opened and those that the host lent it, and every other number acts as if it were closed. So each descriptor is made
//! through [`Descriptors::open`], and each number that a program gives goes through [`Descriptors::resolve`].
//!
//! The table also has the folders that the host has granted, and the [`Origin`] of each descriptor opened in them.

mod held;
mod table;

use std::ffi::{CStr, CString};
use std::sync::{Arc, OnceLock};

pub use held::Held;
use pyweft_objects::prelude::*;
use pyweft_system::descriptor::{self, STDIN_FILENO};
use pyweft_system::folders::{Folders, Origin};
use pyweft_system::{Errno, Result, files};
pub use table::Place;
use table::Table;

use crate::support::Confinement;

/// No process has a descriptor with this number, so a system call on it fails with `BADF`.
const NOT_OPEN: i32 = i32::MAX;

/// Closes what the interpreter has left open when it is destroyed.
#[derive(Trace, Default)]
struct Confined(#[trace(skip, copy = copy_table)] OnceLock<Arc<Table>>);

/// Each copy of a template is confined anew.
fn copy_table(table: &OnceLock<Arc<Table>>, _: &Thread) -> Copied<OnceLock<Arc<Table>>> {
    let is_open = table.get().is_some_and(|table| table.has_any_open());
    Uncopyable::when(is_open, "it has a file descriptor open").map(|()| OnceLock::new())
}

impl Drop for Confined {
    fn drop(&mut self) {
        self.0.get().inspect(|table| table.close_range(0, i32::MAX));
    }
}

/// One interpreter's view of the process's descriptors. A detached thread may use it.
#[derive(Clone, Default)]
pub struct Descriptors(Option<Arc<Table>>);

impl Descriptors {
    pub fn confine(confinement: &Confinement, t: &Thread) {
        t.state::<Confined>().0.get_or_init(|| Arc::new(Table::new(confinement.clone())));
    }

    /// Gives a confined interpreter these folders, in place of all files.
    pub fn grant(folders: &Arc<Folders>, t: &Thread) {
        t.state::<Confined>().0.get().inspect(|table| _ = table.folders.get_or_init(|| Arc::clone(folders)));
    }

    pub fn of(t: &Thread) -> Descriptors {
        Descriptors(t.state::<Confined>().0.get().cloned())
    }

    pub fn is_confined(&self) -> bool {
        self.0.is_some()
    }

    pub fn folders(&self) -> Option<&Arc<Folders>> {
        self.0.as_ref()?.folders.get()
    }

    /// Runs `call` with the origin of a resolved descriptor, which stays true meanwhile. `call` must not use the table.
    ///
    /// It fails with `ACCESS` if the descriptor is not of a granted folder.
    pub fn with_origin<R>(&self, file: i32, call: impl FnOnce(&Origin) -> Result<R>) -> Result<R> {
        let refusal = if file == NOT_OPEN || file < 0 { Errno::BADF } else { Errno::ACCESS };
        self.0.as_ref().ok_or(refusal)?.with_origin(file, |origin| call(origin.ok_or(refusal)?))
    }

    /// As `open`, for a descriptor in a granted folder.
    pub fn open_granted(&self, make: impl FnOnce() -> Result<(i32, Origin)>) -> Result<i32> {
        let table = self.0.as_ref().ok_or(Errno::ACCESS)?;
        let (place, (number, origin)) = (table.reserve()?, make()?);
        table.record(number, place, Some(origin));
        Ok(number)
    }

    /// As `open`, where `make` copies `file`. The copy has the same origin.
    pub fn open_copy(&self, file: i32, make: impl FnOnce() -> Result<i32>) -> Result<i32> {
        match self.folders() {
            Some(_) => self.open_granted(|| self.with_origin(file, |origin| Ok((make()?, origin.clone())))),
            None => self.open(make),
        }
    }

    /// Counts a descriptor that has no number for the program, such as a directory listing's.
    pub fn reserve(&self) -> Result<Option<Place>> {
        self.0.as_ref().map(Table::reserve).transpose()
    }

    /// Runs `make` unless the limit is reached, and records the descriptor that it gives.
    pub fn open(&self, make: impl FnOnce() -> Result<i32>) -> Result<i32> {
        self.open_several(|| make().map(|number| [number])).map(|[number]| number)
    }

    pub fn open_several<const N: usize>(&self, make: impl FnOnce() -> Result<[i32; N]>) -> Result<[i32; N]> {
        let Some(table) = &self.0 else { return make() };
        let places = (0..N).map(|_| table.reserve()).collect::<Result<Vec<_>>>()?;
        make().inspect(|numbers| {
            numbers.iter().zip(places).for_each(|(number, place)| table.record(*number, place, None))
        })
    }

    /// The descriptor that the program means by `number`. A negative one is left for the system to judge.
    pub fn resolve(&self, number: i32) -> i32 {
        match &self.0 {
            Some(table) if number >= 0 => table.resolve(number).unwrap_or(NOT_OPEN),
            _ => number,
        }
    }

    /// As `resolve`, but it leaves standard input as 0, and so opens nothing.
    pub fn resolve_in_place(&self, number: i32) -> i32 {
        if self.check_owned(number) == Err(Errno::BADF) { NOT_OPEN } else { number }
    }

    /// Fails unless the program may close or alter `number`, which it may not do to one that is lent.
    pub fn check_owned(&self, number: i32) -> Result<()> {
        self.0.as_ref().map_or(Ok(()), |table| table.check_owned(number))
    }

    pub fn close(&self, number: i32) -> Result<()> {
        self.0.as_ref().map_or_else(|| descriptor::close(number), |table| table.close(number))
    }

    /// Closes the interpreter's own from `first` to `last`, and ignores errors.
    pub fn close_range(&self, first: i32, last: i32) {
        match &self.0 {
            Some(table) => table.close_range(first, last),
            None => descriptor::close_range(first, last),
        }
    }

    /// `dup2`, which replaces only a descriptor of the interpreter's own.
    pub fn duplicate_onto(&self, file: i32, target: i32, is_inheritable: bool) -> Result<i32> {
        let replace = || match is_inheritable {
            true => descriptor::duplicate_onto(file, target),
            false => descriptor::duplicate_privately_onto(file, target),
        };
        match self.check_owned(target) {
            Ok(()) => match &self.0 {
                Some(table) if table.folders.get().is_some() => table.replace_granted(file, target, replace),
                _ => replace(),
            },
            // Asking for the lowest free number from `target` on takes it only if the host has not.
            Err(Errno::BADF) if target >= 0 => match self.open_copy(file, || descriptor::duplicate(file, target))? {
                copy if copy == target => descriptor::set_inheritable(copy, is_inheritable).map(|()| copy),
                copy => self.close(copy).and(Err(Errno::PERM)),
            },
            Err(error) => Err(error),
        }
    }

    /// What a child process must be given as its standard input, unless it may inherit the process's.
    pub fn input_for_child(&self) -> Result<Option<i32>> {
        let input = self.0.as_ref().map(|table| table.input()).transpose()?;
        Ok(input.filter(|input| *input != STDIN_FILENO))
    }

    /// The path to open in place of one like `/dev/stdin`, which names a descriptor.
    pub fn resolve_path(&self, path: &CStr) -> Option<CString> {
        let number = self.0.as_ref().and_then(|_| files::descriptor_named_by(path))?;
        Some(files::path_of_descriptor(self.resolve(number)))
    }
}
