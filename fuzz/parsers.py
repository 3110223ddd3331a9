"""What each fuzz target does with its input. An exception that gets out of here is a finding."""

import ast
import collections
import contextlib
import copyreg
import datetime
import decimal
import io
import marshal
import pickle
import re
import struct
import types
import warnings
from collections.abc import Callable, Iterator

warnings.simplefilter("ignore")

VALUES = (0, -7, 10**30, True, 2.5, -0.0, 1e300, float("nan"), 1 - 2j, "", "te\xe9\U0001f375", b"tea", None, [1])
FORMATTED = (*VALUES, decimal.Decimal("-1234.5670"), datetime.datetime(2026, 1, 2, 3, 4, 5, 6, datetime.UTC))
CLASSES = {
    (module.__name__, name): getattr(module, name)
    for module, names in [
        (collections, "OrderedDict defaultdict deque"),
        (copyreg, "_reconstructor __newobj__"),
        (datetime, "date datetime time timedelta timezone"),
        (decimal, "Decimal"),
        (__import__("builtins"), "bytearray bytes complex dict frozenset list object range set slice ValueError"),
    ]
    for name in names.split()
}


class Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> object:
        return CLASSES[module, name]


@contextlib.contextmanager
def any_ordinary_error() -> Iterator[None]:
    """For input that runs code, which may raise anything but an internal error."""
    try:
        yield
    except SystemError:
        raise
    except Exception:
        pass


def split(data: bytes) -> tuple[str, str]:
    first, _, second = data.decode(errors="surrogateescape").partition("\0")
    return first, second


def try_source(data: bytes) -> None:
    try:
        code = compile(data, "input.py", "exec")
    except SyntaxError, ValueError:
        return
    # What compiles must also compile from its tree, and survive being stored.
    compile(ast.parse(data), "input.py", "exec")
    marshal.loads(marshal.dumps(code))


def try_marshal(data: bytes) -> None:
    try:
        value = marshal.loads(data)
    except EOFError, TypeError, ValueError:
        return
    with any_ordinary_error():
        repr(value)
        marshal.dumps(value)
    if isinstance(value, types.CodeType):
        # Damaged bytecode may raise even SystemError, but must not crash.
        with contextlib.suppress(Exception):
            exec(value, {"__builtins__": {"range": range, "ValueError": ValueError}})


def try_pickle(data: bytes) -> None:
    with any_ordinary_error():
        value = Unpickler(io.BytesIO(data)).load()
        repr(value)
        pickle.dumps(value, len(data) % 6)


def try_regex(data: bytes) -> None:
    source, text = split(data)
    try:
        pattern = re.compile(source)
    except re.PatternError, OverflowError, ValueError:
        return
    for found in pattern.finditer(text):
        assert found.group() == text[found.start() : found.end()]
    pattern.fullmatch(text, 1)
    pattern.split(text)
    with contextlib.suppress(re.PatternError, IndexError):
        pattern.sub(text, source)


def try_format(data: bytes) -> None:
    spec, _ = split(data)
    value = FORMATTED[len(data) % len(FORMATTED)]
    uses: list[Callable[[], object]] = [
        lambda: format(value, spec),
        lambda: spec.format(value, *VALUES, name=value),
        lambda: spec % (value,),
        lambda: spec % {"name": value},
        lambda: data % (value,),
        lambda: struct.unpack_from(data, bytes(64)),
        lambda: struct.pack(data, value),
    ]
    for use in uses:
        with contextlib.suppress(ArithmeticError, AttributeError, LookupError, TypeError, ValueError, struct.error):
            use()
