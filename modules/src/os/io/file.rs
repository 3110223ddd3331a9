//! `FileIO`. A regular file never makes a call wait, so only the others need a call that can be woken.

use std::ffi::CString;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize};

use pyweft_objects::builtins::{BytesLike, WritableBuffer};
use pyweft_objects::exceptions::{os_error, warnings};
use pyweft_objects::prelude::*;
use pyweft_objects::thread::A_DESCRIPTOR;
use pyweft_system::descriptor::{
    self, O_ACCMODE, O_APPEND, O_CLOEXEC, O_CREAT, O_EXCL, O_RDONLY, O_RDWR, O_TRUNC, O_WRONLY, SEEK_CUR, SEEK_END,
};
use pyweft_system::files::{self, Kind, Target, WORKING_DIRECTORY};
use pyweft_system::{Errno, Result, terminal};

use super::base::{IOBase, RawIOBase, deliver};
use super::{DEFAULT_BUFFER_SIZE, Limit, cannot_pickle, describe, finally, unsupported};
use crate::os::descriptors::{Descriptors, Held};
use crate::os::posix::{Access, c_string, open_file, raising, read_limit, system_call};

/// The most that `readall` asks of one system call, so that a long read polls.
const LARGEST_STEP: usize = 64 << 20;

/// A file of the operating system, with no buffer.
#[derive(Trace, Default)]
#[class(module = "_io", base = RawIOBase, subclassable, methods)]
pub struct FileIO {
    #[trace(skip, copy = Held::copy)]
    held: Held,
    /// As for the system's `open`.
    flags: AtomicI32,
    block_size: AtomicUsize,
    /// What a regular file's size was when it was opened.
    size: AtomicUsize,
    is_regular: AtomicBool,
    is_device: AtomicBool,
    /// A buffer owns it, and must be finalised first.
    is_wrapped: AtomicBool,
    is_finalizing: AtomicBool,
}

fn flags_for(mode: &str) -> PyResult<i32> {
    if mode.contains(|letter| !"rwxab+".contains(letter)) {
        return Err(value_error(format!("invalid mode: {mode}")));
    }
    let flags = match mode.replacen('+', "", 1).replace('b', "").as_str() {
        "r" => O_RDONLY,
        "w" => O_WRONLY | O_CREAT | O_TRUNC,
        "x" => O_WRONLY | O_CREAT | O_EXCL,
        "a" => O_WRONLY | O_CREAT | O_APPEND,
        _ => return Err(value_error("Must have exactly one of create/read/write/append mode and at most one plus")),
    };
    Ok(O_CLOEXEC | if mode.contains('+') { flags & !O_ACCMODE | O_RDWR } else { flags })
}

fn unless_blocked<R>(result: Result<R>, t: &mut Thread) -> PyResult<Option<R>> {
    if let Err(Errno::AGAIN) = result { Ok(None) } else { raising(result, t).map(Some) }
}

fn open_path(file: &Value, path: &CString, flags: i32, opener: Option<&Value>, t: &mut Thread) -> PyResult<i32> {
    let Some(opener) = opener else {
        return open_file(file, WORKING_DIRECTORY, path, flags, 0o666, t);
    };
    let number = opener.call2(file, &flags.into(), t)?;
    if !number.is_int() {
        return Err(type_error("expected integer from opener"));
    }
    match number.convert(t)? {
        number @ ..0 => Err(value_error(format!("opener returned {number}"))),
        number if Descriptors::of(t).check_owned(number).is_err() => Ok(number),
        number => system_call(&[], t, || descriptor::set_inheritable(number, false)).map(|()| number),
    }
}

impl FileIO {
    /// As `fileno`, for a system call.
    fn resolved(&self) -> PyResult<i32> {
        self.fileno().map(|_| self.held.resolved())
    }

    fn for_reading(&self) -> PyResult<i32> {
        if self.readable()? { self.resolved() } else { Err(unsupported("File not open for reading")) }
    }

    fn for_writing(&self) -> PyResult<i32> {
        if self.writable()? { self.resolved() } else { Err(unsupported("File not open for writing")) }
    }

    pub fn set_wrapped(&self, is_wrapped: bool) {
        self.is_wrapped.store(is_wrapped, Relaxed);
    }

    /// Whether it was opened on a terminal.
    pub fn is_terminal(&self) -> bool {
        self.is_device.load(Relaxed) && self.isatty().unwrap_or(false)
    }

    /// Appends at most `size` bytes. `None` if the file does not block and has nothing yet.
    pub fn read_some(&self, into: &mut Vec<u8>, size: usize, t: &mut Thread) -> PyResult<Option<usize>> {
        let (file, held) = (self.for_reading()?, &self.held);
        let size = read_limit(file, size);
        memory::reserve(into, size)?;
        // Another thread may close the file between two attempts, and its number may be another's by then.
        let mut read = || descriptor::read(held.resolved(), into, size);
        if self.is_regular.load(Relaxed)
            && let result = t.detached(&mut read)
            && result != Err(Errno::INTR)
        {
            return unless_blocked(result, t);
        }
        t.offer_turn(|| size > 0 && descriptor::is_blocking(file) == Ok(true))?;
        unless_blocked(t.blocking_call(A_DESCRIPTOR, read)?, t)
    }

    /// False if it stops because the file does not block and has nothing more yet.
    fn read_to_end(&self, bytes: &mut Vec<u8>, t: &mut Thread) -> PyResult<bool> {
        let expected = self.size.load(Relaxed);
        loop {
            let wanted = match bytes.len() {
                read if expected > 0 && read <= expected => expected + 1 - read,
                read => read.max(8192),
            };
            match self.read_some(bytes, wanted.min(LARGEST_STEP), t)? {
                None => return Ok(false),
                Some(0) => return Ok(true),
                Some(_) if bytes.len() == expected => {}
                Some(_) => t.poll()?,
            }
        }
    }

    /// One `write`. `None` if the file does not block and has no room.
    pub fn write_some(&self, bytes: &[u8], t: &mut Thread) -> PyResult<Option<usize>> {
        let (_, held) = (self.for_writing()?, &self.held);
        let write = |done: usize| descriptor::write(held.resolved(), &bytes[done..]);
        if self.is_regular.load(Relaxed)
            && let result = t.detached(|| write(0))
            && result != Err(Errno::INTR)
        {
            return unless_blocked(result, t);
        }
        unless_blocked(t.blocking_transfer(bytes.len(), write)?, t)
    }

    fn close_descriptor(&self, t: &mut Thread) -> PyResult<()> {
        let held = &self.held;
        if self.is_regular.load(Relaxed) || self.closed() {
            return system_call(&[], t, || held.close());
        }
        // A socket may linger, and a terminal may drain.
        raising(t.blocking_call(A_DESCRIPTOR, || held.close())?, t)
    }

    fn examine(this: &Ref<Self>, name: &Value, t: &mut Thread) -> PyResult<()> {
        let file = this.resolved()?;
        let status = system_call(&[], t, || files::status(Target::Open(file)))?;
        if status.kind() == Kind::Directory {
            return Err(os_error(Errno::ISDIR, &[name], t));
        }
        this.block_size.store(status.block_size as usize, Relaxed);
        this.size.store(status.size as usize, Relaxed);
        this.is_regular.store(status.kind() == Kind::Regular, Relaxed);
        this.is_device.store(status.kind() == Kind::CharacterDevice, Relaxed);
        this.as_value().set_attr(name!("name"), name, t)?;
        if this.flags.load(Relaxed) & O_APPEND != 0 && this.seekable()? {
            this.seek(0, SEEK_END, t)?;
        }
        Ok(())
    }
}

#[methods]
impl FileIO {
    fn __new__(class: &Ref<Type>, _args: Args<'_>) -> PyResult<Ref<Self>> {
        Ref::with_class(class, Self::default())
    }

    fn __init__(
        this: &Ref<Self>,
        #[named] file: &Value,
        #[default("r")] mode: &str,
        #[default(true)] closefd: bool,
        opener: Nullable<&Value>,
        t: &mut Thread,
    ) -> PyResult<()> {
        this.close_descriptor(t)?;
        if file.as_bool().is_some() {
            t.warn::<exceptions::RuntimeWarning>("bool is used as a file descriptor")?;
        }
        let given = match file.has_special(name!("__index__"), t).then(|| file.convert::<i32>(t)) {
            Some(Ok(..0)) => return Err(value_error("negative file descriptor")),
            Some(Ok(number)) => {
                Access::to_open(&[Descriptors::of(t).resolve_in_place(number)], t).map(|_| Ok(number))?
            }
            _ => Err(c_string(file, t)?),
        };
        let flags = flags_for(mode)?;
        if crate::support::is_audited(t) {
            crate::support::audit("open", &[file.clone(), mode.into(), flags.into()], t)?;
        }
        let number = match &given {
            Ok(number) => *number,
            Err(_) if !closefd => return Err(value_error("Cannot use closefd=False with file name")),
            Err(path) => open_path(file, path, flags, opener.0, t)?,
        };
        this.flags.store(flags, Relaxed);
        this.held.is_owned.store(given.is_err(), Relaxed);
        this.held.set(number, t);
        let examined = Self::examine(this, file, t).inspect_err(|_| _ = this.held.close());
        this.held.is_owned.store(closefd, Relaxed);
        examined
    }

    /// Read at most `size` bytes with one system call, or everything. `None` if that would block.
    fn read(&self, #[default(Limit::NONE)] size: Limit, t: &mut Thread) -> PyResult<Option<Vec<u8>>> {
        let Some(size) = size.0 else { return self.readall(t) };
        let mut bytes = Vec::new();
        Ok(self.read_some(&mut bytes, size, t)?.map(|_| bytes))
    }

    fn readall(&self, t: &mut Thread) -> PyResult<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        match self.read_to_end(&mut bytes, t) {
            Ok(has_ended) => Ok((has_ended || !bytes.is_empty()).then_some(bytes)),
            Err(raised) => {
                // A file that can seek gives the bytes again.
                _ = descriptor::seek(self.held.resolved(), -(bytes.len() as i64), SEEK_CUR);
                Err(raised)
            }
        }
    }

    fn readinto(&self, buffer: WritableBuffer, t: &mut Thread) -> PyResult<Option<usize>> {
        let mut bytes = Vec::new();
        self.read_some(&mut bytes, buffer.len(), t)?.map(|_| deliver(&bytes, &buffer, t)).transpose()
    }

    /// Write the bytes and give their count. A file that does not block takes what fits, or gives `None`.
    fn write(&self, b: BytesLike, t: &mut Thread) -> PyResult<Option<usize>> {
        self.write_some(&b.snapshot(t)?, t)?.map(|count| t.report_written(count, b.len())).transpose()
    }

    fn seek(&self, pos: i64, #[default(0)] whence: i32, t: &mut Thread) -> PyResult<i64> {
        raising(descriptor::seek(self.resolved()?, pos, whence), t)
    }

    fn tell(&self, t: &mut Thread) -> PyResult<i64> {
        self.seek(0, SEEK_CUR, t)
    }

    fn truncate(&self, size: Nullable<i64>, t: &mut Thread) -> PyResult<i64> {
        let file = self.for_writing()?;
        let size = size.0.map_or_else(|| self.tell(t), Ok)?;
        self.size.store(0, Relaxed);
        system_call(&[], t, || files::truncate(Target::Open(file), size)).map(|()| size)
    }

    fn close(this: &Ref<Self>, t: &mut Thread) -> PyResult<()> {
        let flushed = IOBase::close(this.as_value(), t);
        if this.is_finalizing.load(Relaxed) {
            this._dealloc_warn(this.as_value(), t);
        }
        finally(flushed, this.close_descriptor(t), t)
    }

    fn _dealloc_warn(&self, source: &Value, t: &mut Thread) {
        if !self.closed() && self.closefd() {
            let warned = source
                .repr(t)
                .and_then(|text| warnings::warn_about_resource(source, &format!("unclosed file {text}"), t));
            if let Some(raised) = warned.err().filter(Raised::is::<exceptions::Warning>) {
                t.report_unraisable(raised, "Exception ignored while finalizing file", Some(source));
            }
        }
    }

    fn __del__(this: &Ref<Self>, t: &mut Thread) {
        if !this.is_wrapped.load(Relaxed) {
            super::base::finalize(this.as_value(), t);
        }
    }

    fn fileno(&self) -> PyResult<i32> {
        Some(self.held.get()).filter(|number| *number >= 0).ok_or_else(|| value_error("I/O operation on closed file"))
    }

    fn isatty(&self) -> PyResult<bool> {
        self.resolved().map(terminal::is_terminal)
    }

    pub fn readable(&self) -> PyResult<bool> {
        self.fileno().map(|_| self.flags.load(Relaxed) & O_ACCMODE != O_WRONLY)
    }

    pub fn writable(&self) -> PyResult<bool> {
        self.fileno().map(|_| self.flags.load(Relaxed) & O_ACCMODE != O_RDONLY)
    }

    pub fn seekable(&self) -> PyResult<bool> {
        let file = self.resolved()?;
        Ok(self.is_regular.load(Relaxed) || descriptor::seek(file, 0, SEEK_CUR).is_ok())
    }

    #[getter]
    #[inline]
    pub fn closed(&self) -> bool {
        self.held.get() < 0
    }

    #[getter]
    fn closefd(&self) -> bool {
        self.held.is_owned.load(Relaxed)
    }

    #[getter]
    fn mode(&self) -> String {
        let flags = self.flags.load(Relaxed);
        let kind = match flags {
            _ if flags & O_EXCL != 0 => 'x',
            _ if flags & O_APPEND != 0 => 'a',
            _ if flags & O_ACCMODE == O_WRONLY => 'w',
            _ => 'r',
        };
        format!("{kind}b{}", if flags & O_ACCMODE == O_RDWR { "+" } else { "" })
    }

    #[getter]
    pub fn _blksize(&self) -> usize {
        Some(self.block_size.load(Relaxed)).filter(|size| *size > 1).unwrap_or(DEFAULT_BUFFER_SIZE)
    }

    #[getter]
    fn _finalizing(&self) -> bool {
        self.is_finalizing.load(Relaxed)
    }

    #[setter]
    #[rename("_finalizing")]
    fn set_finalizing(&self, is_finalizing: bool) {
        self.is_finalizing.store(is_finalizing, Relaxed);
    }

    fn __repr__(this: &Ref<Self>, t: &mut Thread) -> PyResult<String> {
        describe(this.as_value(), t, |t| {
            let Ok(number) = this.fileno() else { return Ok(" [closed]".to_owned()) };
            let name = super::described_attribute(this.as_value(), name!("name"), t)?;
            let name = if name.is_empty() { format!(" fd={number}") } else { name };
            Ok(format!("{name} mode='{}' closefd={}", this.mode(), if this.closefd() { "True" } else { "False" }))
        })
    }

    fn __getstate__(this: &Value) -> PyResult<()> {
        Err(cannot_pickle(this))
    }
}
