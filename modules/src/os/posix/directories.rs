//! Listing directories, and the working directory.

use std::ffi::CString;

use pyweft_objects::builtins::GenericAlias;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::Capability;
use pyweft_system::files::{self, Directory, Entry, Kind, Target, WORKING_DIRECTORY};
use pyweft_system::folders::Use;
use pyweft_system::{Errno, Result};

use super::arguments::{PathOrDescriptor, Place, name_like};
use super::status::stat_result;
use super::{Access, FsPath, HasDescriptor, embedded, file_call, system_call};
use crate::os::descriptors::Descriptors;

type Entries = Box<dyn Iterator<Item = Result<Entry>> + Send>;

fn open_directory(object: &Value, place: Option<&Place>, t: &mut Thread) -> PyResult<Entries> {
    let target = match place {
        None => Target::Named(files::Name { start: WORKING_DIRECTORY, path: c"." }),
        Some(Place::Path(path)) => Target::Named(files::Name { start: WORKING_DIRECTORY, path }),
        Some(Place::Open(directory)) => Target::Open(directory.0),
    };
    let (access, descriptors) = (Access::of(t)?, Descriptors::of(t));
    let directory = access.reach(target, Use::Read, &[object], t)?;
    system_call(&[object], t, || {
        let counted = descriptors.reserve()?;
        // The closure keeps the descriptor counted for as long as the listing lives.
        Ok(Box::new(directory.with(entries_of)?.inspect(move |_| _ = &counted)) as Entries)
    })
}

fn entries_of(target: Target<'_>) -> Result<impl Iterator<Item = Result<Entry>> + Send + use<>> {
    let embedded = if let Target::Named(name) = target { embedded::listing(name.path) } else { Default::default() };
    let real = match Directory::open(target) {
        Err(Errno::NOENT) if !embedded.is_empty() => None,
        opened => Some(opened?),
    };
    let embedded =
        embedded.into_iter().map(|(name, kind)| Ok(Entry { name: name.as_encoded_bytes().into(), kind, inode: 0 }));
    Ok(real.into_iter().flatten().chain(embedded))
}

fn next_entry(entries: &mut Entries) -> Result<Option<Entry>> {
    entries.next().transpose()
}

/// A name in a directory, with what is known about its file.
#[derive(Trace)]
#[class(module = "posix", methods)]
pub struct DirEntry {
    name: Value,
    path: Value,
    start: i32,
    #[trace(skip, clone)]
    encoded: CString,
    #[trace(skip, clone)]
    kind: Kind,
    inode: u64,
    /// The results of `lstat` and of `stat`.
    known: [Slot; 2],
}

impl DirEntry {
    fn has_kind(&self, wanted: Kind, follows: bool, t: &mut Thread) -> PyResult<bool> {
        if self.kind != Kind::Unknown && !(follows && self.kind == Kind::Link) {
            return Ok(self.kind == wanted);
        }
        let Some(stat) = self.stat(follows, t).catch::<exceptions::FileNotFoundError>()? else { return Ok(false) };
        Ok(Kind::from_mode(stat.get_attr(name!("st_mode"), t)?.convert(t)?) == wanted)
    }
}

#[methods]
impl DirEntry {
    /// The last part of the path.
    #[getter]
    fn name(&self) -> &Value {
        &self.name
    }

    /// The name, after the path that `scandir` was given.
    #[getter]
    fn path(&self) -> &Value {
        &self.path
    }

    /// The file's number in its file system.
    fn inode(&self) -> u64 {
        self.inode
    }

    /// What `os.stat` gave when first asked.
    fn stat(
        &self,
        #[keyword_only]
        #[default(true)]
        follow_symlinks: bool,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let follows = follow_symlinks && self.is_symlink(t)?;
        let known = &self.known[usize::from(follows)];
        if let Some(result) = known.get() {
            return Ok(result);
        }
        let name = files::Name { start: self.start, path: &self.encoded };
        let target = if follows { Target::Named(name) } else { Target::Link(name) };
        let stat = Access::of(t)?.status(target, &self.path, t)?;
        Ok(known.get_or_insert(stat_result(stat)?, t))
    }

    /// Whether it is a directory.
    fn is_dir(
        &self,
        #[keyword_only]
        #[default(true)]
        follow_symlinks: bool,
        t: &mut Thread,
    ) -> PyResult<bool> {
        self.has_kind(Kind::Directory, follow_symlinks, t)
    }

    /// Whether it is a regular file.
    fn is_file(
        &self,
        #[keyword_only]
        #[default(true)]
        follow_symlinks: bool,
        t: &mut Thread,
    ) -> PyResult<bool> {
        self.has_kind(Kind::Regular, follow_symlinks, t)
    }

    /// Whether it is a symbolic link.
    fn is_symlink(&self, t: &mut Thread) -> PyResult<bool> {
        self.has_kind(Kind::Link, false, t)
    }

    /// Always false: only Windows has junctions.
    fn is_junction(&self) -> bool {
        false
    }

    /// The path.
    fn __fspath__(&self) -> &Value {
        &self.path
    }

    fn __repr__(&self, t: &mut Thread) -> PyResult<String> {
        Ok(format!("<DirEntry {}>", self.name.repr(t)?))
    }

    #[class_method]
    fn __class_getitem__(class: &Ref<Type>, item: &Value, t: &mut Thread) -> PyResult<Value> {
        GenericAlias::of(class, item, t)
    }
}

/// Iterates over the entries of a directory.
#[derive(Trace)]
#[class(module = "posix", methods, finalizer)]
struct ScandirIterator {
    /// What it was given.
    object: Value,
    start: i32,
    /// What goes before each name.
    prefix: Vec<u8>,
    #[trace(skip, copy = copy_if_closed)]
    directory: parking_lot::Mutex<Option<Entries>>,
}

#[methods]
impl ScandirIterator {
    fn __iter__(this: &Value) -> Value {
        this.clone()
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        let directory = &self.directory;
        let next = || directory.lock().as_mut().map_or(Ok(None), next_entry);
        let entry = Access::of(t).and_then(|_| system_call(&[&self.object], t, next));
        let Ok(Some(entry)) = entry else {
            self.close(t);
            return entry.map(|_| None);
        };
        let path = [&self.prefix[..], &entry.name].concat();
        Ok(Some(Value::new(DirEntry {
            name: name_like(&self.object, &entry.name, t)?,
            path: name_like(&self.object, &path, t)?,
            start: self.start,
            encoded: CString::new(path).unwrap_or_default(),
            kind: entry.kind,
            inode: entry.inode,
            known: [Slot::empty(), Slot::empty()],
        })))
    }

    /// Closes the directory, which ends the iteration.
    fn close(&self, t: &mut Thread) {
        let directory = &self.directory;
        t.detached(|| *directory.lock() = None);
    }

    fn __enter__(this: &Value) -> Value {
        this.clone()
    }

    fn __exit__(&self, #[rest] _exception: &[Value], t: &mut Thread) {
        self.close(t);
    }

    fn __del__(this: &Ref<Self>, t: &mut Thread) -> PyResult<()> {
        let directory = &this.directory;
        if t.detached(|| directory.lock().take().is_none()) {
            return Ok(());
        }
        let shown = this.as_value().repr(t)?;
        t.warn::<exceptions::ResourceWarning>(format!("unclosed scandir iterator {shown}"))
    }
}

pub struct Directories;

#[functions("posix")]
impl Directories {
    /// The names in a directory, in no order, without "." and "..".
    fn listdir(#[named] path: Nullable<PathOrDescriptor>, t: &mut Thread) -> PyResult<Vec<Value>> {
        audit!(t, "os.listdir", path.0.as_ref().map(|path| &path.object));
        let (object, place) = path.0.map_or((Value::NONE, None), |path| (path.object, Some(path.place)));
        let mut directory = open_directory(&object, place.as_ref(), t)?;
        let mut names = Vec::new();
        loop {
            t.poll()?;
            let some = || std::iter::from_fn(|| next_entry(&mut directory).transpose()).take(256).collect();
            let entries: Vec<_> = Access::of(t).and_then(|_| system_call(&[&object], t, some))?;
            if entries.is_empty() {
                return Ok(names);
            }
            for entry in entries {
                memory::push(&mut names, name_like(&object, &entry.name, t)?)?;
            }
        }
    }

    /// An iterator over a directory's entries, as `DirEntry` objects.
    fn scandir(#[named] path: Nullable<PathOrDescriptor>, t: &mut Thread) -> PyResult<Value> {
        audit!(t, "os.scandir", path.0.as_ref().map(|path| &path.object));
        let (object, place) = path.0.map_or((Value::NONE, None), |path| (path.object, Some(path.place)));
        let directory = Some(open_directory(&object, place.as_ref(), t)?).into();
        let (start, mut prefix) = match place {
            None => (WORKING_DIRECTORY, b".".to_vec()),
            Some(Place::Path(path)) => (WORKING_DIRECTORY, path.into_bytes()),
            Some(Place::Open(directory)) => (directory.0, Vec::new()),
        };
        if prefix.last().is_some_and(|last| *last != b'/') {
            prefix.push(b'/');
        }
        Ok(Value::new(ScandirIterator { object, start, prefix, directory }))
    }

    /// The working directory.
    fn getcwd(t: &mut Thread) -> PyResult<Value> {
        name_like(Value::none(), &Directories::getcwdb(t)?, t)
    }

    /// The working directory, as bytes.
    fn getcwdb(t: &mut Thread) -> PyResult<Vec<u8>> {
        Access::of(t)?.working_directory(t)
    }

    /// Sets the working directory of the whole process.
    fn chdir(#[named] path: PathOrDescriptor, t: &mut Thread) -> PyResult<()> {
        audit!(t, "os.chdir", &path.object);
        t.gate(Capability::Processes)?;
        let target = path.target();
        file_call(&[&path.object], t, || files::set_working_directory(target))
    }

    /// As `chdir`, to an open directory.
    fn fchdir(#[named] fd: HasDescriptor, t: &mut Thread) -> PyResult<()> {
        audit!(t, "os.chdir", fd.0.0);
        t.gate(Capability::Processes)?;
        file_call(&[], t, || files::set_working_directory(Target::Open(fd.0.0)))
    }

    /// Sets the root directory of the whole process.
    fn chroot(#[named] path: FsPath, t: &mut Thread) -> PyResult<()> {
        t.gate(Capability::Processes)?;
        let encoded = path.as_c_str();
        file_call(&[&path.object], t, || files::set_root(encoded))
    }
}

fn copy_if_closed<T>(directory: &parking_lot::Mutex<Option<T>>, _: &Thread) -> Copied<parking_lot::Mutex<Option<T>>> {
    Uncopyable::when(directory.lock().is_some(), "it is open").map(|()| None.into())
}
