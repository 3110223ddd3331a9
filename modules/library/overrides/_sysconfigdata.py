"""The build's settings, which CPython writes out from its makefile."""

import sys

_version = "{}.{}".format(*sys.version_info)

build_time_vars: dict[str, object] = {
    "ABIFLAGS": sys.abiflags,
    "BINDIR": f"{sys.base_prefix}/bin",
    "EXE": "",
    "EXT_SUFFIX": ".pyweft-314t.so",
    "LDVERSION": _version + sys.abiflags,
    "LIBDEST": sys._stdlib_dir,  # type: ignore[attr-defined]
    "MACHDEP": sys.platform,
    "MULTIARCH": sys.implementation._multiarch,
    "PY_SSL_DEFAULT_CIPHERS": 1,  # The list is our own, and no system's configuration changes it.
    "Py_DEBUG": 0,
    "Py_ENABLE_SHARED": 0,
    "Py_GIL_DISABLED": 1,
    "SIZEOF_VOID_P": (sys.maxsize.bit_length() + 1) // 8,
    "SOABI": "pyweft-314t",
    "TZPATH": "/usr/share/zoneinfo:/usr/lib/zoneinfo:/usr/share/lib/zoneinfo:/etc/zoneinfo",
    "VERSION": _version,
    "WITH_DOC_STRINGS": 1,
    "exec_prefix": sys.base_exec_prefix,
    "prefix": sys.base_prefix,
}

# There is no `Python.h`. With these, an optional C extension fails as a compilation, which packages know to survive.
build_time_vars |= {
    "AR": "ar",
    "ARFLAGS": "rcs",
    "CC": "cc",
    "CCSHARED": "-fPIC",
    "CFLAGS": "",
    "CXX": "c++",
    "LDCXXSHARED": "c++ -shared",
    "LDFLAGS": "",
    "LDSHARED": "cc -shared",
    "SHLIB_SUFFIX": ".so",
}
