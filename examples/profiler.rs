//! A sampling profiler: looks at a job's stack every millisecond, and prints where the time went.

use std::collections::HashMap;
use std::time::Duration;

use pyweft::{Error, Interpreter};

const PROGRAM: &str = r#"
def heavy():
    return sum([n * n for n in range(90_000)])

def light():
    return sum([n * n for n in range(10_000)])

for _ in range(100):
    heavy()
    light()
"#;

fn main() -> Result<(), Error> {
    let py = Interpreter::new()?;
    let job = py.spawn_source("program.py", PROGRAM)?;
    let mut samples = HashMap::new();
    while !job.is_finished() {
        for mut thread in py.threads() {
            if let Some(call) = thread.stack.pop() {
                *samples.entry(call).or_insert(0_u32) += 1;
            }
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    job.join()?;

    let total: u32 = samples.values().sum();
    let mut samples: Vec<_> = samples.into_iter().collect();
    samples.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    for (call, count) in samples.iter().take(5) {
        println!("{:3}%  {} ({}:{})  {}", count * 100 / total, call.function, call.file, call.line, call.source);
    }
    Ok(())
}
