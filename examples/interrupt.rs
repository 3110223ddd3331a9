//! Starts four workers, lists them, interrupts the two that would never end, and collects the others' results.

use std::time::Duration;

use pyweft::{Error, Exception, Interpreter};

const SPINNER: &str = r#"
def spin():
    while True:
        pass

try:
    spin()
finally:
    print("spinner.py: finally ran")
"#;

const WAITER: &str = r#"
import threading

gate = threading.Lock()
gate.acquire()
try:
    gate.acquire()
finally:
    print("waiter.py: finally ran")
"#;

fn main() -> Result<(), Error> {
    let py = Interpreter::new()?;
    let endless = [py.spawn_source("spinner.py", SPINNER)?, py.spawn_source("waiter.py", WAITER)?];
    let useful = [
        ("squares.py", py.spawn_source("squares.py", "result = sum(n * n for n in range(1_000_000))")?),
        ("digits.py", py.spawn_source("digits.py", "result = len(str(7 ** 5000))")?),
    ];

    let is_stuck = |thread: &pyweft::ThreadInfo| {
        thread.waiting_for.as_deref() == Some("lock 'gate'") || thread.stack.iter().any(|call| call.function == "spin")
    };
    while py.threads().iter().filter(|thread| is_stuck(thread)).count() < endless.len() {
        std::thread::sleep(Duration::from_millis(1));
    }
    print!("{}", py.threads());

    for job in endless {
        job.interrupt(Exception::new("TimeoutError", "too slow"));
        match job.join() {
            Err(Error::Python(error)) => println!("{}", error.traceback()),
            other => println!("unexpected: {other:?}"),
        }
    }
    for (name, job) in useful {
        println!("{name}: result = {}", job.join()?.get::<u64>("result")?);
    }
    Ok(())
}
