//! What an embedded interpreter can reach, and where its imports come from.

use std::{fs, io};

use pyweft::{Capability, Folder, Interpreter};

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

#[cfg(feature = "tls")]
#[test]
fn only_the_systems_certificates_are_read_without_the_files() {
    let py = Interpreter::builder().allow(Capability::Environment).build().unwrap();
    let run = function_in(&py, "import os, ssl\ndef f(text): exec(text)");
    let unset = "for name in 'SSL_CERT_FILE', 'SSL_CERT_DIR', 'SSLKEYLOGFILE': os.environ.pop(name, None)";
    for text in [unset, "ssl.create_default_context()"] {
        run.call::<()>((text,)).run().unwrap();
    }
    for text in [
        "ssl.create_default_context(cafile='absent')",
        "ssl.create_default_context(capath='absent')",
        "ssl.create_default_context().load_cert_chain('absent')",
        "ssl.create_default_context().keylog_filename = 'absent/log'",
        "os.environ['SSL_CERT_FILE'] = 'absent'; ssl.create_default_context()",
    ] {
        assert_eq!(exception(run.call::<()>((text,)).run()).type_name(), "PermissionError", "{text}");
    }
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
fn multiprocessing_is_refused_with_its_reason() {
    let py = Interpreter::builder().allow(Capability::Files).allow(Capability::Processes).build().unwrap();
    for statement in [
        "multiprocessing.Lock()",
        "multiprocessing.Pool(1)",
        "multiprocessing.Process().start()",
        "multiprocessing.shared_memory.SharedMemory(create=True, size=1)",
        "concurrent.futures.ProcessPoolExecutor()",
    ] {
        let source = format!("import concurrent.futures, multiprocessing.shared_memory\n{statement}");
        let error = exception(py.load("rules.py", &source));
        assert!(error.message().contains("multiprocessing in an embedded interpreter"), "{statement}");
    }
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
fn a_package_s_data_and_metadata_need_its_folder_to_be_granted() {
    let folder = tempfile::tempdir().unwrap();
    for (file, text) in
        [("tax/__init__.py", ""), ("tax/rates", "20"), ("tax-1.5.dist-info/METADATA", "Name: tax\nVersion: 1.5")]
    {
        fs::create_dir_all(folder.path().join(file).parent().unwrap()).unwrap();
        fs::write(folder.path().join(file), text).unwrap();
    }
    let source = "from importlib import metadata, resources\nimport pkgutil\ndef f(text): return eval(text)";
    let importing = Interpreter::builder().import_path(folder.path());
    let denied = function_in(&importing.build().unwrap(), source);
    let granted = function_in(&importing.folder(Folder::read_only(folder.path())).build().unwrap(), source);
    for (text, expected, refusal) in [
        ("resources.read_text('tax', 'rates')", "20", "PermissionError"),
        ("pkgutil.get_data('tax', 'rates').decode()", "20", "PermissionError"),
        ("metadata.version('tax')", "1.5", "PackageNotFoundError"),
    ] {
        assert_eq!(granted.call::<String>((text,)).run().unwrap(), expected);
        assert_eq!(exception(denied.call::<String>((text,)).run()).type_name(), refusal);
    }
    assert!(granted.call::<bool>(("not list(metadata.distributions(path=[]))",)).run().unwrap());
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

#[cfg(feature = "ctypes")]
#[test]
fn ctypes_stays_in_python_s_own_memory_until_raw_memory_is_allowed() {
    const RUNS_CTYPES: &str = "
import _cdata, _ctypes, ctypes.util
from ctypes import *
def f(text): exec(text, globals())";
    let py = Interpreter::new().unwrap();
    py.load("own_memory.py", include_str!("../lang/ctypes/own_memory.py")).unwrap();
    py.load("bounds.py", include_str!("../lang/ctypes/bounds.py")).unwrap();
    let limited = Interpreter::builder().memory_limit(64 << 20).build().unwrap();
    limited.load("misuse.py", include_str!("../lang/ctypes/_misuse.py")).unwrap();
    let closed = function_in(&py, RUNS_CTYPES);
    let open = function_in(&Interpreter::builder().allow(Capability::RawMemory).build().unwrap(), RUNS_CTYPES);
    let harmless = [
        "assert CDLL(None).abs(-1) == 1",
        "assert pythonapi.abs(-1) == 1",
        "assert CFUNCTYPE(c_int)(lambda: 1)() == 1",
        "assert ctypes.util.dllist()",
        "import array; a = array.array('i', [7]); assert c_int.from_address(a.buffer_info()[0]).value == 7",
        "text = bytes([1, 2]); memset(text, 0, 1); assert text[0] == 0",
    ];
    let harmful = [
        "pointer(c_int())[1000]",
        "pointer(c_int())[-1000] = 1",
        "cast(c_char_p(b'ab'), POINTER(c_char))[:100]",
        "cast(pointer(c_int()), POINTER(c_char * 1000)).contents",
        "c_char_p(4096).value",
        "c_wchar_p.from_buffer_copy(b'\\x10' * 8).value",
        "string_at(id(None), 8)",
        "string_at((c_char * 2)(1, 1))",
        "memmove(create_string_buffer(4), bytes(100), 100)",
        "memoryview_at(4096, 1)",
        "c_int.from_address(addressof(c_int.from_buffer(memoryview(bytearray(8))[:4])) + 4)",
        "c_int.in_dll(pythonapi, 'errno')",
        "CFUNCTYPE(None)(4096)()",
        "_ctypes.dlclose(4096)",
        "_cdata.at(c_int, 4096, 4)",
    ];
    for text in harmless.into_iter().chain(harmful) {
        assert_eq!(exception(closed.call::<()>((text,)).run()).type_name(), "PermissionError", "{text}");
    }
    for text in harmless {
        open.call::<()>((text,)).run().unwrap();
    }
    let users = "import platform, uuid; assert ctypes.util.find_library('c') is None; uuid.uuid4(), platform.system()";
    closed.call::<()>((users,)).run().unwrap();
}
