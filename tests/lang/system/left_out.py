# What pyweft leaves out says so.
import importlib
import os
import pathlib
import sys
import tempfile

scratch = tempfile.TemporaryDirectory()
pathlib.Path(scratch.name, "speedups.cpython-312-x86_64-linux-gnu.so").touch()
sys.path.append(scratch.name)

for statement in (
    "import speedups",
    "importlib.import_module('curses')",
    "import tkinter.ttk",
    "import tracemalloc",
    "import multiprocessing; multiprocessing.get_context('fork').Pool(1)",
    "import multiprocessing; multiprocessing.set_start_method('forkserver')",
    "os.fork()",
):
    try:
        exec(statement)
    except Exception as error:
        assert "pyweft does not support" in str(error), (statement, error)
    else:
        raise AssertionError(statement)

assert not hasattr(os, "fork")
scratch.cleanup()
