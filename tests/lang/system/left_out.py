# What pyweft leaves out says so.
import os

for statement in (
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
