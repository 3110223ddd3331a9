# What pyweft leaves out says so.
import importlib
import os
import pathlib
import sys
import tempfile
import venv

scratch = tempfile.TemporaryDirectory()
pathlib.Path(scratch.name, "speedups.cpython-312-x86_64-linux-gnu.so").touch()
sys.path.append(scratch.name)

for statement in (
    "import speedups",
    "importlib.import_module('curses')",
    "venv.create(scratch.name + '/environment', with_pip=True, symlinks=True)",
    "import ctypes",
    "import ssl",
    "import sqlite3",
    "import tkinter.ttk",
    "import tracemalloc",
    "import compression.zstd",
    "import multiprocessing; multiprocessing.Pool(1)",
    "import multiprocessing; multiprocessing.Process().start()",
    "import concurrent.futures; concurrent.futures.ProcessPoolExecutor()",
    "os.fork()",
    "'a'.encode('iso2022_jp')",
):
    try:
        exec(statement)
    except Exception as error:
        assert "pyweft does not support" in str(error), (statement, error)
    else:
        raise AssertionError(statement)

assert not hasattr(os, "fork")
scratch.cleanup()
