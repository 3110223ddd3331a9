"""The build's settings that CPython compiles in."""

from _sysconfigdata import build_time_vars


def config_vars() -> dict[str, object]:
    return {name: build_time_vars[name] for name in ("Py_DEBUG", "Py_GIL_DISABLED")}
