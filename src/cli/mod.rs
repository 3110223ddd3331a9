//! The command line: starts an interpreter, runs one program in it, and gives the exit code.

mod arguments;
mod check;
mod program;

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use arguments::{Program, Request};
use pyweft_modules::interpreter::lifecycle;
use pyweft_modules::support::{Settings, settings};
use pyweft_modules::{interpreter::sys, interpreter::threads, os::signal};
use pyweft_objects::exceptions::{KeyboardInterrupt, SystemExit, display};
use pyweft_objects::prelude::*;
use pyweft_objects::thread::{BoundThread, ThreadLink};

const FAILED: u8 = 1;
const MISUSED: u8 = 2;
const OUTPUT_LOST: u8 = 120;

enum Ending {
    Code(u8),
    /// Die of `SIGINT`, so that the parent process sees that Ctrl-C was the cause.
    Interrupted,
}

fn version() -> String {
    let [major, minor, micro] = sys::VERSION;
    format!("Python {major}.{minor}.{micro} (pyweft {})", env!("CARGO_PKG_VERSION"))
}

/// Prints to standard error. Unlike `eprintln!`, this does not panic if the stream is closed.
fn complain(message: impl std::fmt::Display) {
    _ = writeln!(std::io::stderr(), "{message}");
}

pub fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|word| word == "check") {
        return check::main(std::env::args_os().skip(2));
    }
    let text = match arguments::parse(std::env::args_os().collect()) {
        Ok(Request::Run(program, settings)) => return run_interpreter(&program, *settings),
        Ok(Request::Help) => include_str!("help.txt").to_owned(),
        Ok(Request::Version) => version() + "\n",
        Err(error) => {
            complain(format_args!("pyweft: {error}\nTry 'pyweft --help' for more information."));
            return MISUSED.into();
        }
    };
    std::io::stdout().write_all(text.as_bytes()).map_or(OUTPUT_LOST, |()| 0).into()
}

fn run_interpreter(program: &Program, settings: Settings) -> ExitCode {
    pyweft_system::descriptor::restore_closed_streams();
    let Ok(registration) = lifecycle::create_interpreter().register(ThreadLink::default()) else {
        return FAILED.into();
    };
    let mut thread = BoundThread::new(registration);
    let code = thread.enter(|t| {
        let ending = match start(settings, t) {
            Ok(main) => run(program, main, t),
            Err(raised) => {
                let report = display::format_exception(raised.exception(), t);
                complain(format_args!("pyweft: the interpreter could not start\n{}", report.trim_end()));
                return FAILED;
            }
        };
        match (lifecycle::finish(t), ending) {
            (_, Ending::Interrupted) => pyweft_system::signal::die_of_interrupt(),
            (false, _) => OUTPUT_LOST,
            (true, Ending::Code(code)) => code,
        }
    });
    // Exiting frees the memory faster than dropping would, and daemon threads may still be blocked on it.
    std::mem::forget(thread);
    code.into()
}

fn start(settings: Settings, t: &mut Thread) -> PyResult<Ref<Module>> {
    let handles_faults =
        settings.dev_mode || arguments::option("faulthandler", "PYTHONFAULTHANDLER", &settings).is_some();
    arguments::jit_choices(&settings).unwrap_or_default().apply(t);
    let main = lifecycle::start(settings, t)?;
    signal::install_defaults(t)?;
    threads::install_dump_on_quit(t)?;
    if handles_faults {
        t.import_from("faulthandler", "enable")?.call0(t)?;
    }
    Ok(main)
}

fn run(program: &Program, main: Ref<Module>, t: &mut Thread) -> Ending {
    let settings = settings(t);
    let can_prompt = || settings.is_interactive || std::io::stdin().is_terminal();
    let is_prompt = matches!(program, Program::StandardInput) && can_prompt();
    let (result, _) = t.run_job(|t| program::run(program, is_prompt, &main, t));
    if is_prompt || !settings.inspects || !can_prompt() {
        return result.map_or_else(|raised| ending_for(raised, t), Ending::Code);
    }
    let result = result.map(drop).or_else(|raised| display::print_uncaught(raised, t));
    result.and_then(|()| program::prompt(t)).map_or_else(|raised| ending_for(raised, t), |()| Ending::Code(0))
}

/// Reports an exception that nothing caught.
fn ending_for(raised: Raised, t: &mut Thread) -> Ending {
    lifecycle::flush_quietly(t);
    if !raised.is::<SystemExit>() {
        let ending = if raised.is::<KeyboardInterrupt>() { Ending::Interrupted } else { Ending::Code(FAILED) };
        return display::print_uncaught(raised, t).map_or_else(|exit| ending_for(exit, t), |()| ending);
    }
    let code = raised.as_value().get_attr(name!("code"), t).unwrap_or_else(|_| raised.as_value().clone());
    if code.is_none() || code.is_int() {
        return Ending::Code(if code.is_none() { 0 } else { code.as_i64().unwrap_or(-1) as u8 });
    }
    match sys::get(name!("stderr"), t).and_then(Value::unless_none) {
        Some(stream) => _ = sys::write(&stream, &code, t).and_then(|()| sys::write(&stream, &"\n".into(), t)),
        None => _ = code.str(t).map(complain),
    }
    Ending::Code(FAILED)
}
