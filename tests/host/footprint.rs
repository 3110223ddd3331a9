//! Memory that is not a Python object's stays within the limits too, as the system measures it.

use pyweft::{Error, Interpreter};

use crate::process::{alone, status};
use crate::{MOMENT, eventually, exception, function, function_in};

const MIB: usize = 1 << 20;

fn peak() -> usize {
    status("VmHWM:").trim_end_matches(" kB").parse::<usize>().unwrap() << 10
}

#[test]
fn compiling_stays_within_the_limit_and_the_budget() {
    let sources = [
        format!("[{}]", "x,".repeat(1_000_000)),
        format!("[{}]", "x,".repeat(100_000)),
        "x = f(1)\n".repeat(50_000),
        format!("class {}:\n{}", "C".repeat(50_000), " def m(self): pass\n".repeat(2000)),
        "x is 1;".repeat(10_000),
    ];
    alone("", || {
        let (limited, free) =
            (Interpreter::builder().memory_limit(16 * MIB).build().unwrap(), Interpreter::new().unwrap());
        let text = "def f(source, flags): compile(source, 'rules.py', 'exec', flags)";
        let (compile, before) = (function_in(&limited, text), peak());
        for source in &sources {
            assert_eq!(
                exception(free.loader("rules.py", source).memory_budget(16 * MIB).run()).type_name(),
                "MemoryError"
            );
            assert_eq!(exception(compile.call::<()>((source, 0)).run()).type_name(), "MemoryError");
        }
        assert_eq!(exception(compile.call::<()>((&sources[2], 0x400)).run()).type_name(), "MemoryError");
        assert!(peak() - before < 48 * MIB, "took {} MiB", (peak() - before) / MIB);
        compile.call::<()>(("x = f(1)\n".repeat(5000), 0)).run().unwrap();
    });
}

#[test]
fn a_stopped_compile_gives_its_memory_back() {
    let py = Interpreter::new().unwrap();
    let (compile, before) =
        (function_in(&py, "def f():\n while True: compile('x;' * 100_000, '', 'exec')"), py.memory_used());
    assert!(matches!(compile.call::<()>(()).timeout(MOMENT).run(), Err(Error::TimedOut { .. })));
    eventually(|| py.memory_used() < before + 2 * MIB);
}

#[test]
fn an_error_is_cut_short_to_fit_the_budget() {
    let raise = function("text = 'é' * 500_000\ndef f(source): exec(source)");
    let sources = [
        "raise ExceptionGroup('many', [ValueError(text) for _ in range(300)])",
        "raise ExceptionGroup('same', [ValueError(text)] * 300)",
        "raise ExceptionGroup('tiny', [ValueError()] * 100_000)",
        "error = ValueError(); error.__notes__ = [text] * 300; raise error",
        "error = None\nfor _ in range(60): cause, error = error, ValueError(text); error.__cause__ = cause\nraise error",
        "error = ValueError('\\n' * 500_000)\nfor _ in range(30): error = ExceptionGroup('deep', [error])\nraise error",
        "exec(compile('def g(n): return g(n - 1) if n else 1 / 0\\ng(300)', text, 'exec'), {})",
    ];
    for source in sources {
        let error = exception(raise.call::<()>((source,)).memory_budget(4 * MIB).run());
        let text = error.traceback();
        assert!(!error.is_a("MemoryError") && text.len() < 4 * MIB, "{source}: {} bytes", text.len());
        assert!(text.contains(" more bytes>") || text.contains("left out to save memory"), "{source}");
    }
    assert_eq!(exception(raise.call::<()>(("raise ValueError(text)",)).run()).message().len(), 1_000_000);
}

#[test]
fn compressors_count_towards_the_limit() {
    let source = "import zlib\nstreams = [zlib.compressobj() for _ in range(1000)]";
    let py = Interpreter::builder().memory_limit(16 * MIB).build().unwrap();
    assert_eq!(exception(py.load("rules.py", source)).type_name(), "MemoryError");
}

/// The limit on resident memory stands in for a container's. The other only keeps a failure from harming the machine.
#[test]
fn interpreters_with_no_limit_share_one_ceiling() {
    alone("ulimit -m 204800; ulimit -d 2000000", || {
        let source = "def f():\n kept = []\n while True: kept.append(('x' * 3000, [None] * 30))";
        let hoarders = [(); 3].map(|()| function(source));
        let jobs = hoarders.each_ref().map(|hoard| hoard.call::<()>(()).spawn().unwrap());
        jobs.into_iter().for_each(|job| assert_eq!(exception(job.join()).type_name(), "MemoryError"));
        assert!((100 * MIB..200 * MIB).contains(&peak()), "took {} MiB", peak() / MIB);
        function("def f(): [b'x' * 1000 for _ in range(50_000)]").call::<()>(()).run().unwrap();
    });
}
