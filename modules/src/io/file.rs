//! `FileIO`. Pipes, terminals and sockets are used only once they are ready, so that an interrupt can end the wait.

use std::ffi::CString;
use std::io::{self, ErrorKind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicUsize};

use libc::{O_ACCMODE, O_APPEND, O_CREAT, O_EXCL, O_RDONLY, O_RDWR, O_TRUNC, O_WRONLY};
use pyweft_objects::builtins::{BytesLike, WritableBuffer};
use pyweft_objects::exceptions::{os_error, warnings};
use pyweft_objects::prelude::*;
use pyweft_objects::thread::Capability;
use rustix::fs::{self, FileType};
use rustix::io::{Errno, FdFlags, fcntl_setfd};

use super::base::{IOBase, RawIOBase, deliver};
use super::descriptor::Held;
use super::{DEFAULT_BUFFER_SIZE, Limit, cannot_pickle, describe, finally, unsupported};
use crate::posix::{Descriptor, c_string, open_file};

/// The most that one system call is asked to read, so that a long read polls.
const LARGEST_READ: usize = 64 << 20;

/// A file of the operating system, with no buffer.
#[derive(Trace, Default)]
#[class(module = "_io", base = RawIOBase, subclassable, methods)]
pub struct FileIO {
    #[trace(skip)]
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
    Ok(libc::O_CLOEXEC | if mode.contains('+') { flags & !O_ACCMODE | O_RDWR } else { flags })
}

/// Makes a system call detached, and again if a signal cuts it short.
fn attempt<R>(t: &mut Thread, mut call: impl FnMut() -> io::Result<R> + Send) -> PyResult<io::Result<R>> {
    loop {
        match t.detached(&mut call) {
            Err(error) if error.kind() == ErrorKind::Interrupted => t.check_signals()?,
            result => return Ok(result),
        }
    }
}

fn system_call<R>(t: &mut Thread, call: impl FnMut() -> io::Result<R> + Send) -> PyResult<R> {
    attempt(t, call)?.map_err(|error| os_error(error, &[], t))
}

fn unless_blocked<R>(result: io::Result<R>, t: &mut Thread) -> PyResult<Option<R>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some).map_err(|error| os_error(error, &[], t)),
    }
}

fn open_path(file: &Value, path: &CString, flags: i32, opener: Option<&Value>, t: &mut Thread) -> PyResult<i32> {
    let Some(opener) = opener else {
        return open_file(file, Descriptor::WORKING_DIRECTORY, path, flags, 0o666, t);
    };
    let number = opener.call2(file, &flags.into(), t)?;
    if !number.is_int() {
        return Err(type_error("expected integer from opener"));
    }
    match number.convert(t)? {
        number @ ..0 => Err(value_error(format!("opener returned {number}"))),
        number => system_call(t, || Ok(fcntl_setfd(Descriptor(number), FdFlags::CLOEXEC)?)).map(|()| number),
    }
}

impl FileIO {
    fn descriptor(&self) -> PyResult<Descriptor> {
        self.fileno().map(Descriptor)
    }

    fn for_reading(&self) -> PyResult<Descriptor> {
        if self.readable()? { self.descriptor() } else { Err(unsupported("File not open for reading")) }
    }

    fn for_writing(&self) -> PyResult<Descriptor> {
        if self.writable()? { self.descriptor() } else { Err(unsupported("File not open for writing")) }
    }

    pub fn set_wrapped(&self, is_wrapped: bool) {
        self.is_wrapped.store(is_wrapped, Relaxed);
    }

    /// Whether it was opened on a terminal.
    pub fn is_terminal(&self) -> bool {
        self.is_device.load(Relaxed) && self.isatty().unwrap_or(false)
    }

    fn can_block(&self, descriptor: Descriptor) -> bool {
        !self.is_regular.load(Relaxed) && descriptor.is_blocking().unwrap_or(false)
    }

    /// Appends at most `size` bytes. `None` if the file does not block and has nothing yet.
    pub fn read_some(&self, into: &mut Vec<u8>, size: usize, t: &mut Thread) -> PyResult<Option<usize>> {
        let (descriptor, size) = (self.for_reading()?, size.min(LARGEST_READ));
        memory::reserve(into, size)?;
        if size > 0 && self.can_block(descriptor) {
            t.wait_readable(descriptor.0, None)?;
        }
        // Another thread may have closed the file meanwhile, and its number may be another's by now.
        let descriptor = self.descriptor()?;
        unless_blocked(attempt(t, || descriptor.read(into, size))?, t)
    }

    /// Writes at least one of the bytes. `None` if the file does not block and has no room.
    pub fn write_some(&self, mut bytes: &[u8], t: &mut Thread) -> PyResult<Option<usize>> {
        let descriptor = self.for_writing()?;
        if !bytes.is_empty() && self.can_block(descriptor) {
            if let Ok(count) = t.detached(|| descriptor.write_without_waiting(bytes)) {
                return Ok(Some(count));
            }
            t.wait_writable(descriptor.0, None)?;
            bytes = &bytes[..bytes.len().min(libc::PIPE_BUF)];
        }
        let descriptor = self.descriptor()?;
        unless_blocked(attempt(t, || Ok(rustix::io::write(descriptor, bytes)?))?, t)
    }

    fn examine(this: &Ref<Self>, name: &Value, t: &mut Thread) -> PyResult<()> {
        let descriptor = this.descriptor()?;
        let status = system_call(t, || Ok(fs::fstat(descriptor)?))?;
        let kind = FileType::from_raw_mode(status.st_mode);
        if kind.is_dir() {
            return Err(os_error(Errno::ISDIR, &[name], t));
        }
        this.block_size.store(status.st_blksize as usize, Relaxed);
        this.size.store(status.st_size as usize, Relaxed);
        this.is_regular.store(kind.is_file(), Relaxed);
        this.is_device.store(kind.is_char_device(), Relaxed);
        this.as_value().set_attr(name!("name"), name, t)?;
        if this.flags.load(Relaxed) & O_APPEND != 0 && this.seekable()? {
            this.seek(0, libc::SEEK_END, t)?;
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
        system_call(t, {
            let held = &this.held;
            || held.close()
        })?;
        if file.as_bool().is_some() {
            t.warn::<exceptions::RuntimeWarning>("bool is used as a file descriptor")?;
        }
        let given = match file.has_special(name!("__index__"), t).then(|| file.convert::<i32>(t)) {
            Some(Ok(..0)) => return Err(value_error("negative file descriptor")),
            Some(Ok(number)) => t.gate(Capability::Files).map(|()| Ok(number))?,
            _ => Err(c_string(file, t)?),
        };
        let flags = flags_for(mode)?;
        if crate::sys::is_audited(t) {
            crate::sys::audit("open", &[file.clone(), mode.into(), flags.into()], t)?;
        }
        let number = match &given {
            Ok(number) => *number,
            Err(_) if !closefd => return Err(value_error("Cannot use closefd=False with file name")),
            Err(path) => open_path(file, path, flags, opener.0, t)?,
        };
        this.flags.store(flags, Relaxed);
        this.held.is_owned.store(given.is_err(), Relaxed);
        this.held.replace(number);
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
        let (mut bytes, expected) = (Vec::new(), self.size.load(Relaxed));
        loop {
            let wanted = match bytes.len() {
                read if expected > 0 && read <= expected => expected + 1 - read,
                read => read.max(8192),
            };
            match self.read_some(&mut bytes, wanted, t)? {
                None if bytes.is_empty() => return Ok(None),
                None | Some(0) => return Ok(Some(bytes)),
                Some(_) if bytes.len() == expected => {}
                Some(_) => t.poll()?,
            }
        }
    }

    fn readinto(&self, buffer: WritableBuffer, t: &mut Thread) -> PyResult<Option<usize>> {
        let mut bytes = Vec::new();
        Ok(self.read_some(&mut bytes, buffer.len(), t)?.map(|_| deliver(&bytes, &buffer, t)))
    }

    /// Write the bytes and give their count. A file that does not block takes what fits, or gives `None`.
    fn write(&self, b: BytesLike, t: &mut Thread) -> PyResult<Option<usize>> {
        let bytes = b.snapshot(t)?;
        let Some(mut written) = self.write_some(&bytes, t)? else { return Ok(None) };
        while written < bytes.len() && self.can_block(self.descriptor()?) {
            written += self.write_some(&bytes[written..], t)?.unwrap_or(0);
        }
        Ok(Some(written))
    }

    fn seek(&self, pos: i64, #[default(0)] whence: i32, t: &mut Thread) -> PyResult<i64> {
        self.descriptor()?.seek(pos, whence).map_err(|error| os_error(error, &[], t))
    }

    fn tell(&self, t: &mut Thread) -> PyResult<i64> {
        self.seek(0, libc::SEEK_CUR, t)
    }

    fn truncate(&self, size: Nullable<i64>, t: &mut Thread) -> PyResult<i64> {
        let descriptor = self.for_writing()?;
        let size = size.0.map_or_else(|| self.tell(t), Ok)?;
        let length = || u64::try_from(size).map_err(|_| Errno::INVAL);
        self.size.store(0, Relaxed);
        system_call(t, || Ok(fs::ftruncate(descriptor, length()?)?)).map(|()| size)
    }

    fn close(this: &Ref<Self>, t: &mut Thread) -> PyResult<()> {
        let flushed = IOBase::close(this.as_value(), t);
        if this.is_finalizing.load(Relaxed) {
            this._dealloc_warn(this.as_value(), t);
        }
        let held = &this.held;
        finally(flushed, system_call(t, || held.close()), t)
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
        self.descriptor().map(rustix::termios::isatty)
    }

    pub fn readable(&self) -> PyResult<bool> {
        self.fileno().map(|_| self.flags.load(Relaxed) & O_ACCMODE != O_WRONLY)
    }

    pub fn writable(&self) -> PyResult<bool> {
        self.fileno().map(|_| self.flags.load(Relaxed) & O_ACCMODE != O_RDONLY)
    }

    fn seekable(&self) -> PyResult<bool> {
        let descriptor = self.descriptor()?;
        Ok(self.is_regular.load(Relaxed) || descriptor.seek(0, libc::SEEK_CUR).is_ok())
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
