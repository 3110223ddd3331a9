//! Runs two threads that take two locks in opposite orders, shows the deadlock, and cancels its way out.

use std::time::Duration;

use pyweft::{Error, Interpreter};

const BANK: &str = r#"
import threading

savings, checking = threading.Lock(), threading.Lock()
both_hold_one = threading.Barrier(2)

def save():
    with checking:
        both_hold_one.wait()
        with savings:
            print("saved")

def spend():
    with savings:
        both_hold_one.wait()
        with checking:
            print("spent")

clerks = [threading.Thread(target=task, name=task.__name__) for task in (save, spend)]
for clerk in clerks:
    clerk.start()
for clerk in clerks:
    clerk.join()
"#;

fn main() -> Result<(), Error> {
    let py = Interpreter::new()?;
    let bank = py.spawn_source("bank.py", BANK)?;
    while !bank.is_finished() {
        let dump = py.threads();
        if let Some(victim) = dump.iter().find(|thread| thread.is_deadlocked) {
            print!("{dump}");
            println!("Cancelling {}, which lets go of its lock.", victim.name);
            py.cancel(victim.id);
            break;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    bank.join().map(drop)
}
