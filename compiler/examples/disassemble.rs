//! Compiles and verifies each Python file that is named, and prints its bytecode unless `--quiet` comes first.

use std::error::Error;
use std::process::ExitCode;

use pyweft_compiler::bytecode::{Code, Constant};
use pyweft_compiler::{Options, compile};

fn verify(code: &Code) -> Result<(), String> {
    code.verify().map_err(|fault| format!("{}: {fault}", code.qualified_name))?;
    code.constants
        .iter()
        .try_for_each(|constant| if let Constant::Code(inner) = constant { verify(inner) } else { Ok(()) })
}

fn show(path: &str, quiet: bool) -> Result<(), Box<dyn Error>> {
    let code = compile(
        std::fs::read_to_string(path)?.trim_start_matches('\u{feff}'),
        &Options::default(),
        &Default::default(),
    )?
    .code;
    if !quiet {
        println!("{code}");
    }
    Ok(verify(&code)?)
}

fn main() -> ExitCode {
    let mut paths = std::env::args().skip(1).peekable();
    let (quiet, mut status) = (paths.next_if_eq("--quiet").is_some(), ExitCode::SUCCESS);
    for path in paths {
        if let Err(error) = show(&path, quiet) {
            eprintln!("{path}: {error}");
            status = ExitCode::FAILURE;
        }
    }
    status
}
