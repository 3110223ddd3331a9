//! What an embedded interpreter can reach, and where its imports come from.

use std::{fs, io};

use pyweft::{Capability, Interpreter};

use crate::{exception, function_in};

const RUNS_TEXT: &str = "import os, socket, subprocess\ndef f(text, folder): exec(text)";

#[test]
fn the_outside_is_out_of_reach_until_it_is_allowed() {
    use Capability::{Environment, Files, Network, Processes};
    let folder = tempfile::tempdir().unwrap();
    let cases: [(&[Capability], &str); 7] = [
        (&[Files], "open(folder + '/new', 'w').close()"),
        (&[Files], "os.listdir(folder)"),
        (&[Files], "open(2, 'w', closefd=False).close()"),
        (&[Network], "socket.socket().close()"),
        (&[Processes], "os.system('true')"),
        (&[Processes, Files], "subprocess.run(['/bin/true'], check=True)"),
        (&[Environment], "os.environ['PYWEFT_TEST'] = os.environ.get('PATH', '')"),
    ];
    let closed = function_in(&Interpreter::new().unwrap(), RUNS_TEXT);
    closed.call::<()>(("assert not os.environ", "")).run().unwrap();
    for (needs, text) in cases {
        assert_eq!(exception(closed.call::<()>((text, folder.path())).run()).type_name(), "PermissionError", "{text}");
        let builder = needs.iter().fold(Interpreter::builder(), |builder, need| builder.allow(*need));
        function_in(&builder.build().unwrap(), RUNS_TEXT).call::<()>((text, folder.path())).run().unwrap();
    }
    assert!(std::env::var_os("PYWEFT_TEST").is_none());
}

#[test]
fn the_standard_library_works_with_nothing_allowed() {
    let source = "
import asyncio, base64, concurrent.futures, csv, dataclasses, datetime, decimal, fractions, hashlib, inspect, json
import logging, pathlib, pickle, pprint, random, re, secrets, statistics, string, traceback, typing, uuid, warnings
asyncio.run(asyncio.to_thread(datetime.datetime.now))
datetime.datetime.strptime('2020', '%Y').astimezone(), uuid.uuid4(), random.random(), 'é'.encode('cp1252')
logging.getLogger('rules').debug('quiet')
try: json.loads('[')
except ValueError: assert 'raw_decode(s' in traceback.format_exc()";
    Interpreter::new().unwrap().load("rules.py", source).unwrap();
}

#[test]
fn modules_come_from_a_folder_that_python_cannot_open() {
    let folder = tempfile::tempdir().unwrap();
    for (file, source) in [
        ("pricing/__init__.py", &b"from .tiers import GOLD"[..]),
        ("pricing/tiers.py", b"\xef\xbb\xbfGOLD = 3\r\ndef fail(): 1 / 0\r\n"),
        ("plain/latin.py", b"# coding: latin-1\nWORD = '\xe9'"),
        ("json.py", b"raise SystemExit"),
    ] {
        fs::create_dir_all(folder.path().join(file).parent().unwrap()).unwrap();
        fs::write(folder.path().join(file), source).unwrap();
    }
    let py = Interpreter::builder().import_path(folder.path()).build().unwrap();
    let globals =
        py.load("user.py", "import json, pricing, plain.latin\nseen = pricing.GOLD, plain.latin.WORD").unwrap();
    assert_eq!(globals.get::<(u8, char)>("seen").unwrap(), (3, 'é'));
    let error = exception(py.import("pricing.tiers").unwrap().call_method::<()>("fail", ()).run());
    assert_eq!(error.frames()[0].source, "def fail(): 1 / 0");
    for name in ["absent", "pricing.absent", &format!("{}/json", folder.path().display())] {
        assert_eq!(exception(py.import(name)).type_name(), "ModuleNotFoundError", "{name}");
    }
}

#[test]
fn modules_come_from_a_closure_whose_errors_are_raised() {
    let py = Interpreter::builder().import_with(|path| match path.to_str() {
        Some("stored.py") => Ok(b"N = 1".into()),
        Some("broken.py") => Err(io::Error::other("the store is down")),
        _ => Err(io::ErrorKind::NotFound.into()),
    });
    let py = py.build().unwrap();
    assert_eq!(py.import("stored").unwrap().attr::<u8>("N").unwrap(), 1);
    assert_eq!(exception(py.import("broken")).to_string(), "OSError: the store is down");
}
