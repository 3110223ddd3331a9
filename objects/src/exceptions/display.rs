//! Reporting exceptions that nothing caught, through `sys.excepthook` and `sys.unraisablehook`.
//!
//! The library's `traceback` module does the formatting. When it cannot run, [`super::plain`] does.
//! The library runs masked, since its failures are dropped and an interrupt must not go with them.

use std::io::Write;

use pyweft_runtime::Mask;

use super::classes::SystemExit;
use super::{Traceback, plain};
use crate::prelude::*;
use crate::struct_sequence;
use crate::thread::Unraisable;

/// An entry in the namespace of `sys`.
pub(super) fn system_attribute(name: Name, t: &mut Thread) -> Option<Value> {
    t.import("sys").ok()?.downcast::<Module>()?.dict.get_name(name)
}

/// Writes and flushes. With no file at all, that is to the process's standard error; with `None`, to nowhere.
pub(super) fn write_to<'a>(file: Option<&Value>, text: impl Into<Text<'a>>, t: &mut Thread) -> PyResult<()> {
    let text = text.into();
    match file {
        Some(file) if file.is_none() => {}
        Some(file) => {
            file.call_method(name!("write"), &[Str::new(text)?.into()], t)?;
            file.call_method(name!("flush"), &[], t)?;
        }
        None => drop(t.detached(|| write!(std::io::stderr(), "{text}"))),
    }
    Ok(())
}

/// As `write_to`, falling back on the process's standard error so that the report is not lost.
fn report<'a>(file: Option<&Value>, text: impl Into<Text<'a>>, t: &mut Thread) {
    let text = text.into();
    let _ = write_to(file, text, t).or_else(|_| write_to(None, text, t));
}

fn report_on_stderr(text: &str, t: &mut Thread) {
    report(system_attribute(name!("stderr"), t).as_ref(), text, t);
}

fn suits_library(exception: &Value) -> bool {
    exception.downcast::<BaseException>().is_some_and(|exception| !plain::has_endless_chain(exception))
}

/// The traceback and message, with those of the exceptions that led to this one.
pub fn format_exception(exception: &Ref<BaseException>, t: &mut Thread) -> String {
    let by_library = |t: &mut Thread| -> PyResult<String> {
        let lines = t.import_from("traceback", "format_exception")?.call1(exception.as_value(), t)?.to_vec(t)?;
        lines.iter().map(|line| Ok(line.str(t)?.to_string())).collect()
    };
    let text = suits_library(exception.as_value()).then(|| t.masked(Mask::Exit, by_library).ok()).flatten();
    text.unwrap_or_else(|| plain::describe(exception.as_value(), t).as_text().to_string())
}

/// Prints what `format_exception` gives to `file`, or else to `sys.stderr`.
pub fn print_exception(exception: &Value, file: Option<&Value>, t: &mut Thread) {
    let stream = file.cloned().or_else(|| system_attribute(name!("stderr"), t));
    let by_library = |stream: &Value, t: &mut Thread| {
        if file.is_some() {
            let args = [exception.clone(), stream.clone()];
            t.import_from("traceback", "print_exception")?.call_with(Args::new(&args, &[name!("file").into()]), t)?;
        } else {
            t.import_from("traceback", "_print_exception_bltin")?.call1(exception, t)?;
        }
        stream.call_method(name!("flush"), &[], t).catch::<exceptions::Exception>()
    };
    if !stream.as_ref().is_some_and(|stream| {
        stream.is_none() || suits_library(exception) && t.masked(Mask::Exit, |t| by_library(stream, t)).is_ok()
    }) {
        report(stream.as_ref(), &plain::describe(exception, t), t);
    }
}

/// The class, the exception and the traceback.
pub fn exception_info(exception: Option<&Ref<BaseException>>) -> [Value; 3] {
    exception.map_or([Value::NONE; 3], |it| [it.as_value().class().into(), it.into(), it.traceback.get_or_none()])
}

/// Records an exception in `sys.last_exc` and passes it to `sys.excepthook`. Fails only if the hook asks to exit.
pub fn print_uncaught(raised: Raised, t: &mut Thread) -> PyResult<()> {
    let info = exception_info(Some(raised.exception()));
    if let Ok(system) = t.import("sys") {
        let names = [name!("last_type"), name!("last_value"), name!("last_traceback"), name!("last_exc")];
        for (name, value) in names.into_iter().zip(info.iter().chain([raised.as_value()])) {
            // Showing the exception matters more than recording it.
            let _ = system.set_attr(name, value, t);
        }
    }
    match system_attribute(name!("excepthook"), t).map(|hook| hook.call(&info, t)) {
        Some(Ok(_)) => return Ok(()),
        Some(Err(exit)) if exit.is::<SystemExit>() => return Err(exit),
        Some(Err(failure)) => {
            report_on_stderr("Error in sys.excepthook:\n", t);
            print_exception(failure.as_value(), None, t);
            report_on_stderr("\nOriginal exception was:\n", t);
        }
        None => report_on_stderr("sys.excepthook is missing\n", t),
    }
    print_exception(raised.as_value(), None, t);
    Ok(())
}

struct_sequence! {
    /// What `sys.unraisablehook` is told.
    struct UnraisableHookArgs("builtins", "UnraisableHookArgs") { exc_type, exc_value, exc_traceback, err_msg, object }
}

fn print_unraisable(details: &[Value], t: &mut Thread) -> PyResult<()> {
    let ([class, exception, traceback, message, object], Some(file)) = (details, system_attribute(name!("stderr"), t))
    else {
        return Ok(());
    };
    let mut text = TextBuf::new();
    if !message.is_none() {
        text.push(&message.str(t)?);
        text.push(if object.is_none() { ":\n" } else { ": " });
    }
    if !object.is_none() {
        text.push(if message.is_none() { "Exception ignored in: " } else { "" });
        text.push(&object.repr(t).or_else(|_| Str::new("<object repr() failed>"))?);
        text.push("\n");
    }
    text.push(&plain::describe_traceback(traceback.downcast::<Traceback>().cloned(), t));
    if !class.is_none() {
        text.push(&plain::class_name(class, t));
        if !exception.is_none() {
            text.push(": ");
            text.push(&plain::message(exception, t));
        }
        text.push("\n");
    }
    write_to(Some(&file), &text, t)
}

/// Passes an exception that cannot be raised to `sys.unraisablehook`.
pub fn report_unraisable(Unraisable { raised, message, object }: Unraisable, t: &mut Thread) {
    let details = |raised: &Raised, message: &str, object: Option<Value>| {
        let message = Some(message).filter(|message| !message.is_empty());
        [&exception_info(Some(raised.exception()))[..], &[message.into(), object.into()]].concat()
    };
    let mut details_to_print = details(&raised, &message, object);
    if let Some(hook) = system_attribute(name!("unraisablehook"), t).and_then(Value::unless_none) {
        let argument = UnraisableHookArgs::create(details_to_print);
        let Err(failure) = argument.and_then(|argument| hook.call1(argument.as_value(), t)) else { return };
        details_to_print = details(&failure, "Exception ignored in sys.unraisablehook", Some(hook));
    }
    // There is nobody left to tell if this fails.
    let _ = print_unraisable(&details_to_print, t);
}

/// The functions of `sys` that concern exceptions.
pub struct Hooks;

#[functions("sys")]
impl Hooks {
    /// Print an exception and its traceback to `sys.stderr`.
    fn excepthook(_exctype: &Value, value: &Value, traceback: &Value, t: &mut Thread) {
        if let Some(exception) = value.downcast::<BaseException>().filter(|_| traceback.is_a::<Traceback>()) {
            exception.traceback.get_or_insert(traceback, t);
        }
        print_exception(value, None, t);
    }

    /// Print an exception that had nowhere to go, such as one from `__del__`, to `sys.stderr`.
    fn unraisablehook(unraisable: &Value, t: &mut Thread) -> PyResult<()> {
        match unraisable.downcast::<Tuple>().filter(|_| unraisable.is_a::<UnraisableHookArgs>()) {
            Some(details) => print_unraisable(details.items(), t),
            None => Err(type_error("sys.unraisablehook argument type must be UnraisableHookArgs")),
        }
    }

    /// Give the exception that is being handled, or `None`.
    fn exception(t: &mut Thread) -> Value {
        t.handled_exception().into()
    }

    /// Give the class of the exception that is being handled, the exception and its traceback, or three `None`s.
    fn exc_info(t: &mut Thread) -> Ref<Tuple> {
        Tuple::of(exception_info(t.handled_exception()))
    }
}
