"""What `ctypes` is built on, which CPython writes in C.

This package decides what types mean. It reaches memory only through the native `_cdata`, which checks every access and
passes the capability gate. So a program that changes anything here gains nothing.
"""

import os
import sys

import _cdata
from _cdata import RTLD_GLOBAL, RTLD_LOCAL, SIZEOF_TIME_T

from ._arrays import Array
from ._data import _unpickle, addressof, alignment, buffer_info, resize, sizeof
from ._fields import CField
from ._functions import CFuncPtr
from ._memory import cast, memmove, memoryview_at, memset, string_at, wstring_at
from ._objects import PyObj_FromPtr
from ._parameters import ArgumentError, byref
from ._pointers import _Pointer
from ._prototypes import CTYPES_MAX_ARGCOUNT, FUNCFLAG_USE_ERRNO
from ._simple import _SimpleCData
from ._structures import Structure, Union
from ._types import find_symbol

__all__ = [
    "ArgumentError",
    "Array",
    "CField",
    "CFuncPtr",
    "CTYPES_MAX_ARGCOUNT",
    "FUNCFLAG_CDECL",
    "FUNCFLAG_PYTHONAPI",
    "FUNCFLAG_USE_ERRNO",
    "FUNCFLAG_USE_LASTERROR",
    "PyObj_FromPtr",
    "RTLD_GLOBAL",
    "RTLD_LOCAL",
    "SIZEOF_TIME_T",
    "Structure",
    "Union",
    "_Pointer",
    "_SimpleCData",
    "_unpickle",
    "addressof",
    "alignment",
    "buffer_info",
    "byref",
    "cast",
    "dlclose",
    "dlopen",
    "dlsym",
    "get_errno",
    "memmove",
    "memoryview_at",
    "memset",
    "resize",
    "set_errno",
    "sizeof",
    "string_at",
    "wstring_at",
]
__version__ = "1.1.0"

FUNCFLAG_CDECL = 1
FUNCFLAG_PYTHONAPI = 4
FUNCFLAG_USE_LASTERROR = 16


def dlopen(name: str | bytes | None, mode: int = RTLD_LOCAL, /) -> int:
    """Load a shared library, or the program itself for None, and give its handle."""
    path = None if name is None else os.fsencode(name)
    sys.audit("ctypes.dlopen", name)
    return _cdata.open_library(path, mode)


def dlclose(handle: int, /) -> None:
    """Close a shared library."""
    _cdata.close_library(handle)


def dlsym(handle: int, name: str, /) -> int:
    """The address of a symbol in a shared library."""
    sys.audit("ctypes.dlsym/handle", handle, name)
    return find_symbol(handle, name, OSError)


def get_errno() -> int:
    """This thread's copy of errno."""
    sys.audit("ctypes.get_errno")
    return _cdata.get_errno()


def set_errno(value: int, /) -> int:
    """Set this thread's copy of errno, and give its old value."""
    sys.audit("ctypes.set_errno", value)
    return _cdata.set_errno(value)
