//! What an embedded interpreter leaves alone of the process that it runs in.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::process::{Command, Stdio};

use pyweft::{Builder, Capability, Interpreter};

use crate::exception;

const MARK: &str = "PYWEFT_TEST_ALONE";

fn file_with(text: &str) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(text.as_bytes()).and_then(|()| file.rewind()).unwrap();
    file
}

/// Runs `test` in a process of its own, whose standard input says "host". `limits` is a command for the shell.
pub(crate) fn alone(limits: &str, test: impl FnOnce()) {
    if std::env::var_os(MARK).is_some() {
        return test();
    }
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{limits}\nexec \"$@\""), "sh"]).arg(std::env::current_exe().unwrap());
    shell.args(["--exact", std::thread::current().name().unwrap()]).env(MARK, "1");
    let output = shell.stdin(file_with("host\n")).stderr(Stdio::inherit()).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
}

/// A line of `/proc/self/status`, without its name.
pub(crate) fn status(name: &str) -> String {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status.lines().find_map(|line| line.strip_prefix(name)).unwrap().trim().to_owned()
}

#[test]
fn files_alone_change_neither_the_working_folder_nor_the_umask() {
    let settings = || (std::env::current_dir().unwrap(), status("Umask:"));
    alone("", || {
        let (builder, before) = (Interpreter::builder().allow(Capability::Files), settings());
        let py = builder.build().unwrap();
        for text in ["chdir('..')", "chdir(os.open('..', 0))", "fchdir(os.open('..', 0))", "umask(0o177)"] {
            assert_eq!(exception(py.load("rules.py", format!("import os; os.{text}"))).type_name(), "PermissionError");
        }
        assert_eq!(settings(), before);
        let trusted = builder.allow(Capability::Processes).build().unwrap();
        trusted.load("rules.py", "import os; os.chdir('/'); os.umask(0o177)").unwrap();
        assert_eq!(settings(), ("/".into(), "0177".to_owned()));
    });
}

const READERS: [&str; 12] = [
    "sys.stdin.read()",
    "sys.__stdin__.buffer.read().decode()",
    "line()",
    "os.read(0, 99).decode()",
    "os.read(os.dup(0), 99).decode()",
    "open(0).read()",
    "open('/dev/stdin').read()",
    "open('/proc/self/fd/0').read()",
    "subprocess.check_output('/bin/cat', text=True)",
    "subprocess.check_output('/bin/cat', stdin=0, close_fds=False, text=True)",
    "written(lambda path: os.system(f'/bin/cat > {path}'))",
    "written(lambda path: os.waitpid(os.posix_spawn('/bin/sh', ['sh', '-c', f'/bin/cat > {path}'], {}), 0))",
];

const HELPERS: &str = "
import os, subprocess, sys, tempfile

def line():
    try: return input() + '\\n'
    except EOFError: return ''

def written(run):
    with tempfile.NamedTemporaryFile('r') as file:
        run(file.name)
        return file.read()

def f(text):
    seen = eval(text)
    os.lseek(0, 0, 0)
    return seen
";

#[test]
fn standard_input_is_empty_until_the_host_gives_one() {
    let check = |builder: Builder, expected: &str| {
        let py = builder.allow(Capability::Files).allow(Capability::Processes).build().unwrap();
        let read = crate::function_in(&py, HELPERS);
        for text in READERS {
            assert_eq!(read.call::<String>((text,)).run().unwrap(), expected, "{text}");
        }
    };
    alone("", || {
        check(Interpreter::builder(), "");
        check(Interpreter::builder().stdin(file_with("given\n")), "given\n");
        check(Interpreter::builder().inherit_stdin(), "host\n");
        assert_eq!(std::io::read_to_string(std::io::stdin()).unwrap(), "host\n");
    });
}

#[test]
fn threads_have_a_limit_at_first() {
    let source = "
import threading
threading.stack_size(256 << 10)
done, count = threading.Event(), 0
try:
    while count < 2000:
        threading.Thread(target=done.wait).start()
        count += 1
except RuntimeError:
    pass
done.set()";
    assert_eq!(Interpreter::new().unwrap().load("many.py", source).unwrap().get::<u32>("count").unwrap(), 1024);
}
