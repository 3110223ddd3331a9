//! `open`, which stacks a raw file, a buffer and a text stream.

use pyweft_objects::exceptions::{EncodingWarning, RuntimeWarning};
use pyweft_objects::prelude::*;
use pyweft_system::descriptor::{STDERR_FILENO, STDIN_FILENO};

use super::buffered::{BufferedRandom, BufferedReader, BufferedWriter};
use super::file::FileIO;
use super::{DEFAULT_BUFFER_SIZE, TextIOWrapper};
use crate::support::settings;

const LARGEST_DEFAULT_BUFFER: usize = 8 << 20;

/// The encoding of a stream that names none, with a warning if the user has asked for those.
pub fn default_encoding(stack_level: usize, t: &mut Thread) -> PyResult<&'static str> {
    let settings = settings(t);
    if settings.warns_of_default_encoding {
        (t.world().engine.warn)(EncodingWarning::class(), "'encoding' argument not specified", stack_level, t)?;
    }
    Ok(if settings.utf8_mode { "utf-8" } else { "locale" })
}

/// What is wanted above the raw file.
struct Layers<'a> {
    buffering: isize,
    /// The mode to report, then the encoding, errors and newline. `None` for bytes.
    text: Option<(&'a str, [Value; 3])>,
    writes_through: bool,
}

impl Layers<'_> {
    /// Leaves in `top` the highest layer that could be made.
    fn stack(self, file: &FileIO, top: &mut Value, t: &mut Thread) -> PyResult<()> {
        let flushes_lines = self.buffering == 1 || (self.buffering < 0 && file.is_terminal());
        if self.buffering != 0 {
            let class = match (file.readable()?, file.writable()?) {
                (true, true) => BufferedRandom::class(),
                (true, false) => BufferedReader::class(),
                (false, _) => BufferedWriter::class(),
            };
            let default = file._blksize().clamp(DEFAULT_BUFFER_SIZE, LARGEST_DEFAULT_BUFFER);
            let size = if self.buffering > 1 { self.buffering.unsigned_abs() } else { default };
            *top = class.as_value().call2(top, &size.into(), t)?;
        } else if self.text.is_some() && !self.writes_through {
            return Err(value_error("can't have unbuffered text I/O"));
        }
        if let Some((mode, [encoding, errors, newline])) = self.text {
            let args = [top.clone(), encoding, errors, newline, flushes_lines.into(), self.writes_through.into()];
            *top = TextIOWrapper::class().as_value().call(&args, t)?;
            top.set_attr(name!("mode"), mode, t)?;
        }
        Ok(())
    }

    fn over(self, file: &Ref<FileIO>, t: &mut Thread) -> PyResult<Value> {
        let mut top = file.to_value();
        match self.stack(file, &mut top, t) {
            Ok(()) => Ok(top),
            Err(raised) => super::finally(Err(raised), top.call_method(name!("close"), &[], t), t),
        }
    }
}

fn raw_file(args: &[Value], t: &mut Thread) -> PyResult<Ref<FileIO>> {
    FileIO::class().as_value().call(args, t)?.convert(t)
}

/// It has no descriptor, so that an idle interpreter takes none of the host's.
fn empty_input(encoding: &str, errors: &str, t: &mut Thread) -> PyResult<Value> {
    let bytes = super::bytes_io::BytesIO::class().as_value().call0(t)?;
    bytes.set_attr(name!("name"), "<stdin>", t)?;
    let stream = super::TextIOWrapper::class().as_value().call(&[bytes, encoding.into(), errors.into()], t)?;
    stream.set_attr(name!("mode"), "r", t).map(|()| stream)
}

/// `sys.stdin`, `sys.stdout` or `sys.stderr`, or `None` if the process has no such descriptor.
pub fn open_standard_stream(descriptor: i32, name: &str, t: &mut Thread) -> PyResult<Value> {
    let (settings, is_error_stream) = (settings(t), descriptor == STDERR_FILENO);
    let mode = if descriptor == STDIN_FILENO { "r" } else { "w" };
    let errors = if is_error_stream { "backslashreplace" } else { &settings.stream_errors };
    if descriptor == STDIN_FILENO && settings.confinement.as_ref().is_some_and(|it| it.input.is_none()) {
        return empty_input(&settings.stream_encoding, errors, t);
    }
    let Some(file) = raw_file(&[descriptor.into(), mode.into(), false.into()], t).catch::<exceptions::OSError>()?
    else {
        return Ok(Value::NONE);
    };
    file.as_value().set_attr(name!("name"), format!("<{name}>"), t)?;
    let buffering = match settings.is_unbuffered {
        true if mode == "w" => 0,
        _ if is_error_stream => 1,
        _ => -1,
    };
    let text = Some((mode, [settings.stream_encoding.as_str().into(), errors.into(), "\n".into()]));
    Layers { buffering, text, writes_through: settings.is_unbuffered }.over(&file, t)
}

pub struct Open;

#[functions("_io")]
impl Open {
    /// Open a file, by its path or its descriptor, and give a stream.
    ///
    /// The mode is one of 'r' (read), 'w' (replace), 'x' (create) and 'a' (append), to which '+' adds the other
    /// direction and 'b' asks for bytes in place of text. Buffering is 0 for none, 1 for lines, or a size.
    #[allow(clippy::too_many_arguments)]
    fn open(
        #[named] file: &Value,
        #[default("r")] mode: &str,
        #[default(-1)] buffering: i32,
        encoding: Nullable<&Ref<Str>>,
        errors: Nullable<&Ref<Str>>,
        newline: Nullable<&Ref<Str>>,
        #[default(true)] closefd: bool,
        opener: Nullable<Value>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let is_number = file.has_special(name!("__index__"), t) || file.is_a::<Float>();
        let file = if is_number { file.clone() } else { crate::os::posix::fspath(file, t)? };
        let is_valid = |(at, letter): (usize, char)| "rwxabt+".contains(letter) && !mode[..at].contains(letter);
        if !mode.char_indices().all(is_valid) {
            return Err(value_error(format!("invalid mode: '{mode}'")));
        }
        let is_binary = mode.contains('b');
        if is_binary && mode.contains('t') {
            return Err(value_error("can't have text and binary mode at once"));
        }
        if mode.matches(['r', 'w', 'x', 'a']).count() > 1 {
            return Err(value_error("must have exactly one of create/read/write/append mode"));
        }
        let options = [encoding.0, errors.0, newline.0];
        if is_binary && let Some(given) = options.iter().position(Option::is_some) {
            let option = ["an encoding", "an errors", "a newline"][given];
            return Err(value_error(format!("binary mode doesn't take {option} argument")));
        }
        if is_binary && buffering == 1 {
            t.warn::<RuntimeWarning>(
                "line buffering (buffering=1) isn't supported in binary mode, the default buffer size will be used",
            )?;
        }
        let file = raw_file(&[file, mode.replace(['b', 't'], "").into(), closefd.into(), opener.0.into()], t)?;
        let text = (!is_binary).then(|| (mode, options.map(Value::from)));
        Layers { buffering: buffering as isize, text, writes_through: false }.over(&file, t)
    }
}

pub struct Helpers;

#[functions("_io")]
impl Helpers {
    /// Open a file of code, to read its bytes.
    fn open_code(#[named] path: &Ref<Str>, t: &mut Thread) -> PyResult<Value> {
        let file = raw_file(&[path.into()], t)?;
        Layers { buffering: -1, text: None, writes_through: false }.over(&file, t)
    }

    /// The encoding if it is not `None`, and otherwise the default one.
    fn text_encoding(encoding: &Value, #[default(2)] stacklevel: isize, t: &mut Thread) -> PyResult<Value> {
        if encoding.is_none() {
            return Ok(default_encoding(stacklevel.max(0).unsigned_abs(), t)?.into());
        }
        Ok(encoding.clone())
    }
}
