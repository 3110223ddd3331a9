//! An embedded interpreter has only its own descriptors, and only so many.

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::os::fd::AsRawFd;
use std::sync::Arc;

use pyweft::{Builder, Capability, Interpreter};

use crate::process::alone;
use crate::{exception, function_in};

const PRELUDE: &str = "
import errno, fcntl, io, mmap, os, select, socket, subprocess, sys, tempfile

def passed(number):
    one, other = socket.socketpair()
    with one, other:
        socket.send_fds(one, [b'x'], [number] * 8)
        _, numbers, flags, _ = socket.recv_fds(other, 1, 8)
    if flags & socket.MSG_CTRUNC: raise OSError(errno.EMFILE, 'cut short')
    return numbers
";

fn trusting() -> Builder {
    let all = [Capability::Files, Capability::Network, Capability::Processes];
    all.into_iter().fold(Interpreter::builder(), Builder::allow)
}

fn open_count() -> usize {
    fs::read_dir("/proc/self/fd").unwrap().count()
}

fn contents(mut file: &File) -> String {
    let mut text = String::new();
    file.rewind().and_then(|()| file.read_to_string(&mut text)).unwrap();
    text
}

#[test]
fn the_hosts_descriptors_cannot_be_reached_by_number() {
    let file = tempfile::tempfile().unwrap();
    let run = function_in(&trusting().build().unwrap(), &format!("{PRELUDE}\ndef f(text, n): exec(text)"));
    let uses = [
        "os.close(n)",
        "os.dup2(os.pipe()[0], n)",
        "os.dup(n)",
        "os.write(n, b'x')",
        "os.read(n, 1)",
        "os.lseek(n, 1, 0)",
        "os.ftruncate(n, 1)",
        "os.truncate(n, 1)",
        "os.posix_fallocate(n, 0, 1)",
        "os.sendfile(os.pipe()[1], n, 0, 1)",
        "os.set_inheritable(n, True)",
        "os.fchdir(n)",
        "open(n, 'w')",
        "open('x', 'w', opener=lambda *_, n=n: n)",
        "open(f'/dev/fd/{n}', 'a')",
        "socket.socket(fileno=n)",
        "socket.close(n)",
        "socket.dup(n)",
        "select.epoll.fromfd(n)",
        "select.select([n], [], [])",
        "fcntl.fcntl(n, fcntl.F_DUPFD)",
        "mmap.mmap(n, 1)",
        "passed(n)",
        "subprocess.run('/bin/true', stdout=n)",
        "subprocess.run('/bin/true', pass_fds=[n])",
        "os.posix_spawn('/bin/true', ['true'], {}, file_actions=[(os.POSIX_SPAWN_DUP2, n, 1)])",
    ];
    for text in uses {
        assert!(exception(run.call::<()>((text, file.as_raw_fd())).run()).is_a("OSError"), "{text}");
    }
    run.call::<()>(("os.closerange(0, 1 << 20)", 0)).run().unwrap();
    assert_eq!(contents(&file), "");
}

#[test]
fn a_lent_descriptor_can_be_used_but_not_closed() {
    let file = Arc::new(tempfile::tempfile().unwrap());
    let py = trusting().lend(Arc::clone(&file)).build().unwrap();
    let run = function_in(&py, &format!("{PRELUDE}\ndef f(text, n): exec(text)"));
    for number in [0, 1, 2, file.as_raw_fd()] {
        for text in ["os.close(n)", "os.dup2(os.pipe()[0], n)", "os.set_blocking(n, False)"] {
            assert_eq!(exception(run.call::<()>((text, number)).run()).type_name(), "PermissionError", "{text}");
        }
        run.call::<()>(("open(n, 'w').close(); os.fstat(n)", number)).run().unwrap();
    }
    run.call::<()>(("with open(n, 'w') as file: file.write('lent')", file.as_raw_fd())).run().unwrap();
    assert_eq!(contents(&file), "lent");
}

#[test]
fn a_file_whose_descriptor_was_closed_never_reaches_the_numbers_next_owner() {
    alone("", || {
        let source =
            "import os\nstale = open(os.devnull, 'wb', 0)\nn = stale.fileno()\nos.close(n)\ndef f(text): exec(text)";
        let globals = trusting().build().unwrap().load("rules.py", source).unwrap();
        let file = tempfile::tempfile().unwrap();
        assert_eq!(globals.get::<i32>("n").unwrap(), file.as_raw_fd());
        for text in ["stale.write(b'x')", "stale.truncate(1)", "stale.close()"] {
            assert!(exception(globals.function("f").unwrap().call::<()>((text,)).run()).is_a("OSError"), "{text}");
        }
        assert_eq!(contents(&file), "");
    });
}

const HOARD: &str = "
def accepted():
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(listener.getsockname())
        return listener.accept()

def f(text):
    global file, listener, kept
    file, listener, kept = tempfile.TemporaryFile(), socket.socket(socket.AF_UNIX), []
    file.truncate(1), listener.bind(''), listener.listen()
    try:
        while len(kept) < 100: kept.append(eval(text))
    except OSError as error:
        return error.errno == errno.EMFILE
";

#[test]
fn every_kind_of_descriptor_counts_and_is_closed_with_its_interpreter() {
    let kinds = [
        "open(os.devnull)",
        "os.open(os.devnull, 0)",
        "os.open(os.__file__, 0)",
        "os.pipe()",
        "os.dup(1)",
        "os.dup2(1, 100 + len(kept))",
        "fcntl.fcntl(1, fcntl.F_DUPFD)",
        "os.scandir('/')",
        "os.memfd_create('x')",
        "os.eventfd(0)",
        "os.timerfd_create(0)",
        "os.openpty()",
        "mmap.mmap(file.fileno(), 1)",
        "select.epoll()",
        "socket.socket().detach()",
        "socket.socketpair()",
        "listener.dup()",
        "accepted()",
        "passed(1)",
    ];
    alone("", || {
        let before = open_count();
        for text in kinds {
            let py = trusting().descriptor_limit(20).build().unwrap();
            assert!(function_in(&py, &format!("{PRELUDE}{HOARD}")).call::<bool>((text,)).run().unwrap(), "{text}");
            assert!((before + 15..=before + 20).contains(&open_count()), "{text}");
            drop(py);
            assert_eq!(open_count(), before, "{text}");
        }
        let py = trusting().descriptor_limit(20).build().unwrap();
        let source =
            "for _ in range(50): os.close(os.dup(1)), open(os.devnull).close(), os.listdir('/'), select.epoll()";
        py.load("tidy.py", format!("{PRELUDE}{source}")).unwrap();
    });
}

#[test]
fn interpreters_with_no_settings_leave_the_host_descriptors() {
    let source = "
import select
kept = []
try:
    while True: kept.append(select.epoll())
except OSError:
    count = len(kept)";
    alone("ulimit -S -n 1024", || {
        let all = [(); 3].map(|()| Interpreter::new().unwrap().load("greedy.py", source).unwrap());
        assert_eq!(all.each_ref().map(|globals| globals.get::<u32>("count").unwrap()), [512, 256, 0]);
        assert!((0..200).map(|_| File::open("/dev/null")).collect::<Result<Vec<_>, _>>().is_ok());
    });
}
