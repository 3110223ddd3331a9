//! A step debugger. It stops at each line of a small program and reads commands from standard input.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pyweft::{Error, Event, Frame, Hook, Interpreter};

const FILE: &str = "program.py";
const PROGRAM: &str = r#"def price(count):
    each = 4
    total = count * each
    total += 100
    return total

print("price:", price(3))
"#;
const HELP: &str = "commands: step, continue, locals, print EXPRESSION, set STATEMENT, jump LINE";

/// Obeys commands until one lets the program go on. Says whether to stop at the next line too.
fn converse(frame: &mut Frame<'_>) -> bool {
    let line = frame.line() as usize;
    println!("{FILE}:{line}: {}", PROGRAM.lines().nth(line.saturating_sub(1)).unwrap_or_default().trim());
    while let Some(Ok(command)) = frame.thread().detached(|| std::io::stdin().lines().next()) {
        let outcome = match command.trim().split_once(' ').unwrap_or((command.trim(), "")) {
            ("step", _) => return true,
            ("continue", _) => return false,
            ("locals", _) => {
                frame.locals().map(|all| all.iter().for_each(|(name, value)| println!("{name} = {value}")))
            }
            ("print", expression) => frame.eval(&format!("repr({expression})")).map(|text: String| println!("{text}")),
            ("set", statement) => frame.run(statement),
            ("jump", line) if let Ok(line) = line.parse() => frame.jump(line),
            _ => {
                println!("{HELP}");
                Ok(())
            }
        };
        if let Err(error) = outcome {
            println!("{error}");
        }
    }
    false
}

fn main() -> Result<(), Error> {
    println!("{HELP}");
    let is_stepping = AtomicBool::new(true);
    let hook = Hook::new(move |event, frame| {
        if event == Event::Line && is_stepping.load(Relaxed) && frame.file() == FILE {
            is_stepping.store(converse(frame), Relaxed);
        }
        Ok(())
    });
    Interpreter::new()?.attach(|thread| {
        thread.set_trace(Some(hook))?;
        thread.run(FILE, PROGRAM)
    })
}
