//! `print` and `input`.

use pyweft_objects::prelude::*;

use crate::interpreter::sys;
use crate::os::io::TextIOWrapper;
use crate::support;

pub struct Console;

fn punctuation(given: Nullable<&Value>, name: &str, default: u8) -> PyResult<Ref<Str>> {
    let Some(given) = given.0 else { return Ok(Str::from_ascii_char(default)) };
    let wrong = || type_error(format!("{name} must be None or a string, not {}", given.type_name()));
    given.downcast().cloned().ok_or_else(wrong)
}

/// Writes the line whole, so that lines from several threads do not mix.
fn print_line(objects: &[Value], [separator, end]: [&Str; 2], stream: &TextIOWrapper, t: &mut Thread) -> PyResult<()> {
    let mut line = TextBuf::new();
    let flush = |line: &mut TextBuf, t: &mut Thread| stream.write(&std::mem::take(line).finish()?, t).map(drop);
    for (index, object) in objects.iter().enumerate() {
        if index > 0 {
            line.push(separator);
        }
        // An object's own `__str__` may print or fail, after what precedes it.
        if !line.is_empty() && !is_simple(object) {
            flush(&mut line, t)?;
        }
        line.push(&object.str(t)?);
    }
    line.push(end);
    flush(&mut line, t)
}

fn is_simple(object: &Value) -> bool {
    object.is_exactly::<Str>() || object.is_exactly::<Float>() || object.is_none() || object.as_small_int().is_some()
}

fn flush_quietly(stream: &Value, t: &mut Thread) -> PyResult<()> {
    stream.call_method(name!("flush"), &[], t).catch::<exceptions::Exception>().map(drop)
}

/// Importing `readline` turns line editing on, where there is a terminal.
fn edited_line(prompt: &Value, t: &mut Thread) -> PyResult<Option<Value>> {
    let module = t.state::<crate::interpreter::import::Imports>().modules.get_name(name!("readline"));
    let Some(edit) = Value::from(module).find_attr(name!("_edit_line"), t)? else { return Ok(None) };
    edit.call1(prompt, t).map(Value::unless_none)
}

#[functions("builtins")]
impl Console {
    /// Write the objects as text to `file`, or to `sys.stdout`, with `sep` between them and `end` after them.
    fn print(
        #[rest] args: &[Value],
        #[shown("' '")] sep: Nullable<&Value>,
        #[shown("'\\n'")] end: Nullable<&Value>,
        file: Nullable<Value>,
        #[default(false)] flush: bool,
        t: &mut Thread,
    ) -> PyResult<()> {
        let Some(file) = file.0.map_or_else(|| sys::required(name!("stdout"), t), Ok)?.unless_none() else {
            return Ok(());
        };
        let (separator, end) = (punctuation(sep, "sep", b' ')?, punctuation(end, "end", b'\n')?);
        if let Some(stream) = TextIOWrapper::plain(&file, t).filter(|_| !t.splits_operations()) {
            print_line(args, [&separator, &end], &stream, t)?;
        } else {
            for (index, object) in args.iter().enumerate() {
                if index > 0 {
                    sys::write(&file, separator.as_value(), t)?;
                }
                sys::write(&file, object, t)?;
            }
            sys::write(&file, end.as_value(), t)?;
        }
        if flush {
            file.call_method(name!("flush"), &[], t)?;
        }
        Ok(())
    }

    /// Show the prompt, then read a line from `sys.stdin` and give it without its newline.
    fn input(#[default("".into())] prompt: Value, t: &mut Thread) -> PyResult<Value> {
        let stream = |name| {
            sys::get(name, t).and_then(Value::unless_none).ok_or_else(|| runtime_error(format!("lost sys.{name}")))
        };
        let (input, output, errors) = (stream(name!("stdin"))?, stream(name!("stdout"))?, stream(name!("stderr"))?);
        support::audit("builtins.input", std::slice::from_ref(&prompt), t)?;
        flush_quietly(&errors, t)?;
        if let Some(line) = edited_line(&prompt, t)? {
            return Ok(line);
        }
        sys::write(&output, &prompt, t)?;
        flush_quietly(&output, t)?;
        let line = input.call_method(name!("readline"), &[], t)?;
        let line = line.downcast::<Str>().ok_or_else(|| type_error("object.readline() returned non-string"))?;
        match line.as_bytes() {
            [] => Err(Raised::new::<exceptions::EOFError>("EOF when reading a line")),
            [rest @ .., b'\n'] => Ok(line.part(0..rest.len())?.into()),
            _ => Ok(line.into()),
        }
    }
}
