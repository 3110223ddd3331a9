//! Runs the program that the command line names, as `__main__`.

use std::path::{self, Path};

use pyweft_modules::interpreter::import::{call_helper, call_helper_later};
use pyweft_modules::interpreter::lifecycle;
use pyweft_modules::interpreter::sys;
use pyweft_modules::support::paths::os_text;
use pyweft_modules::support::settings;
use pyweft_objects::builtins::ScriptFolder;
use pyweft_objects::exceptions::OSError;
use pyweft_objects::prelude::*;

use super::arguments::Program;
use super::{MISUSED, complain};

fn search_first(folder: impl AsRef<Path>, t: &mut Thread) -> PyResult<()> {
    let absolute = os_text(path::absolute(Path::new(".").join(&folder)).unwrap_or_default().components().as_path(), t)?;
    t.state::<ScriptFolder>().0.set(absolute, t);
    let folder = os_text(folder.as_ref(), t)?;
    sys::required(name!("path"), t)?.call_method(name!("insert"), &[0.into(), folder], t).map(drop)
}

fn compile(source: Value, file_name: &Value, t: &mut Thread) -> PyResult<Value> {
    t.import_from("builtins", "compile")?.call(&[source, file_name.clone(), "exec".into()], t)
}

fn read_bytes(file_name: &Value, t: &mut Thread) -> PyResult<Value> {
    let file = t.import_from("builtins", "open")?.call(&[file_name.clone(), "rb".into(), 0.into()], t)?;
    let bytes = file.call_method(name!("read"), &[], t);
    file.call_method(name!("close"), &[], t).and(bytes)
}

/// Rejects source that has null bytes, usually because it is UTF-16. Unlike `compile`, this reports the line.
fn refuse_nulls(source: &[u8], file_name: &Value, t: &mut Thread) -> PyResult<()> {
    let Some(place) = source.iter().position(|byte| *byte == 0) else { return Ok(()) };
    let lines: Vec<_> = source[..place].split(|byte| *byte == b'\n').collect();
    let (message, text) = match source {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => ("source code cannot be UTF-16; save the file as UTF-8", None),
        _ => (
            "source code cannot contain null bytes",
            lines.last().map(|line| String::from_utf8_lossy(line).into_owned()),
        ),
    };
    let args = [message.into(), (file_name, lines.len(), 0, text).into()];
    Err(Raised::by_calling(exceptions::SyntaxError::class().as_value(), &args, t))
}

fn run_module(name: Value, sets_argv: bool, t: &mut Thread) -> PyResult<()> {
    t.import_from("runpy", "_run_module_as_main")?.call2(&name, &sets_argv.into(), t).map(drop)
}

fn run_as_file(code: &Value, file_name: Value, main: &Module, t: &mut Thread) -> PyResult<()> {
    main.add("__file__", file_name, t)?;
    main.add("__cached__", (), t)?;
    lifecycle::execute(code, &main.dict, t)
}

fn run_command(mut source: Value, main: &Module, t: &mut Thread) -> PyResult<()> {
    if source.str(t)?.as_bytes().first().is_some_and(u8::is_ascii_whitespace) {
        source = t.import_from("textwrap", "dedent")?.call1(&source, t)?;
    }
    let file_name = Value::from("<string>");
    let code = compile(source.clone(), &file_name, t)?;
    call_helper_later(name!("keep_source"), vec![code.clone(), source, file_name], t)?;
    lifecycle::execute(&code, &main.dict, t)
}

/// Runs a script, folder or archive, and returns the exit code.
fn run_file(path: &Path, skips_first_line: bool, main: &Module, t: &mut Thread) -> PyResult<u8> {
    let path = &path::absolute(Path::new(".").join(path)).unwrap_or_else(|_| path.to_owned());
    let file_name = os_text(path, t)?;
    if path.extension().is_none_or(|ending| ending != "py") || !path.is_file() {
        let is_importable = call_helper(name!("is_importable"), std::slice::from_ref(&file_name), t)?;
        if is_importable.is_true(t)? {
            search_first(path, t)?;
            return run_module("__main__".into(), false, t).map(|()| 0);
        }
    }
    let source = match read_bytes(&file_name, t) {
        Err(raised) if raised.is::<OSError>() => {
            let [number, reason] = [name!("errno"), name!("strerror")].map(|name| raised.as_value().get_attr(name, t));
            let (file_name, number, reason) = (file_name.repr(t)?, number?.str(t)?, reason?.str(t)?);
            complain(format_args!("pyweft: can't open file {file_name}: [Errno {number}] {reason}"));
            return Ok(MISUSED);
        }
        source => source?,
    };
    if !settings(t).has_safe_path {
        search_first(path.canonicalize().as_ref().unwrap_or(path).parent().unwrap_or(path), t)?;
    }
    let is_compiled = path.extension().is_some_and(|ending| ending == "pyc");
    call_helper_later(name!("set_main_loader"), vec![file_name.clone(), is_compiled.into()], t)?;
    let code = if is_compiled {
        call_helper(name!("compiled_main_code"), std::slice::from_ref(&file_name), t)?
    } else {
        let bytes = source.convert::<&Bytes>(t)?.as_bytes();
        let skipped = if skips_first_line { bytes.iter().take_while(|byte| **byte != b'\n').count() } else { 0 };
        refuse_nulls(&bytes[skipped..], &file_name, t)?;
        compile(Bytes::new(&bytes[skipped..])?.into(), &file_name, t)?
    };
    run_as_file(&code, file_name, main, t).map(|()| 0)
}

fn run_standard_input(main: &Module, t: &mut Thread) -> PyResult<()> {
    let Some(input) = sys::get(name!("stdin"), t).and_then(Value::unless_none) else { return Ok(()) };
    let (source, file_name) =
        (input.get_attr(name!("buffer"), t)?.call_method(name!("read"), &[], t)?, "<stdin>".into());
    run_as_file(&compile(source, &file_name, t)?, file_name, main, t)
}

pub fn prompt(t: &mut Thread) -> PyResult<()> {
    t.import_from("_pyweft_prompt", "interact")?.call0(t).map(drop)
}

fn greet_and_prompt(t: &mut Thread) -> PyResult<()> {
    if !settings(t).is_quiet {
        complain(format_args!("{}\nType \"help\" for help, and Ctrl-D to leave.", super::version()));
    }
    t.import_from("_pyweft_prompt", "run_startup_file")?.call0(t)?;
    prompt(t)
}

/// Puts the working directory first in `sys.path`, for a program that is not a file.
pub fn set_search_path(program: &Program, t: &mut Thread) -> PyResult<()> {
    match program {
        Program::File { .. } => Ok(()),
        _ if settings(t).has_safe_path => Ok(()),
        Program::Module(_) => std::env::current_dir().map_or(Ok(()), |folder| search_first(folder, t)),
        _ => search_first("", t),
    }
}

/// Runs the program, and returns the exit code.
pub fn run(program: &Program, is_prompt: bool, main: &Module, t: &mut Thread) -> PyResult<u8> {
    set_search_path(program, t)?;
    match program {
        Program::File { path, skips_first_line } => return run_file(path, *skips_first_line, main, t),
        Program::Command(source) => {
            if source.to_str().is_none() {
                complain("Unable to decode the command from the command line:");
            }
            run_command(os_text(source, t)?, main, t)?
        }
        Program::Module(name) => run_module(os_text(name, t)?, true, t)?,
        Program::StandardInput if is_prompt => greet_and_prompt(t)?,
        Program::StandardInput => run_standard_input(main, t)?,
    }
    Ok(0)
}
