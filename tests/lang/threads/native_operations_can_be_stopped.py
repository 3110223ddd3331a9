"""An interrupt that is already waiting is raised inside each long native operation, which then has changed nothing."""

import array
import ast
import codecs
import gc
import hashlib
import hmac
import json
import marshal
import operator
import symtable
import threading
from functools import partial

import pyweft


class Stop(Exception):
    pass


def is_stopped(operation):
    """Only native code runs between the interrupt and the assignment, and its return is no delivery point."""
    has_finished = False
    try:
        try:
            pass
        finally:
            # The mask keeps it waiting.
            pyweft.interrupt(threading.get_ident(), Stop())
        operation()
        has_finished = True
        while True:
            pass
    except Stop:
        return not has_finished


SIZE = 1 << 20
text = "a" * SIZE
low, high, twin = text + "b", text + "c", text + "b"
digits = "1" * SIZE
small_source, large_source = "x = f(1)\n" * 2000, "x = f(1)\n" * 40_000
texts = [high, low] * 4
numbers = array.array("I", range(SIZE))
octets = bytearray(numbers)
lists = [[index] for index in range(20_000)]

operations = {
    "compile, small": partial(compile, small_source, "", "exec"),
    "compile, large": partial(compile, large_source, "", "exec"),
    "compile, one statement": partial(compile, f"[{'x,' * 100_000}]", "", "eval"),
    "compile, invalid": partial(compile, large_source + "$", "", "exec"),
    "compile, tree": partial(compile, ast.parse(small_source), "", "exec"),
    "exec": partial(exec, "if 0:\n" + " x = 1\n" * 40_000),
    "parse": partial(compile, large_source, "", "exec", ast.PyCF_ONLY_AST),
    "symtable": partial(symtable._symtable.symtable, large_source, "", "exec"),
    "sort": texts.sort,
    "sorted": partial(sorted, texts),
    "less": partial(operator.lt, low, high),
    "equal": partial(operator.eq, low, twin),
    "bytes less": partial(operator.lt, low.encode(), high.encode()),
    "nested in": partial(operator.contains, [(low,)], (twin,)),
    "key": partial(operator.getitem, {low: 0}, twin),
    "startswith": partial(twin.startswith, (high, low)),
    "compare_digest": partial(hmac.compare_digest, low, high),
    "get_referrers": partial(gc.get_referrers, lists),
    "get_objects": gc.get_objects,
    "shake": partial(hashlib.shake_128().digest, SIZE),
    "byteswap": numbers.byteswap,
    "array reverse": numbers.reverse,
    "array delete": partial(numbers.__delitem__, slice(None, None, 2)),
    "bytearray reverse": octets.reverse,
    "resize": partial(octets.resize, 8 * SIZE),
    "marshal": partial(marshal.dumps, 1 << SIZE),
    "float": partial(float, digits),
    "float with underscores": partial(float, "1_" * SIZE + "1"),
    "complex": partial(complex, digits + "j"),
    "fromhex": partial(float.fromhex, "0" * SIZE),
    "json float": partial(json.JSONDecoder().scan_once, "0." + digits, 0),
    "json string": partial(json.encoder.encode_basestring, text),
    "to_bytes": partial((1).to_bytes, SIZE),
    "format": partial(format, 1.5, f".{SIZE}f"),
    "percent": partial(operator.mod, f"%.{SIZE}e", 1.5),
    "isidentifier": text.isidentifier,
    "codec name": partial(codecs.lookup, text),
}
print([name for name, operation in operations.items() if not is_stopped(operation)])  # prints: []
print(is_stopped(partial(len, text)))  # prints: False
print(texts == [high, low] * 4, numbers == array.array("I", range(SIZE)))  # prints: True True
print(octets == bytes(numbers))  # prints: True

# An interrupt that a shield holds back makes a small compile start again, and finish.
try:
    with pyweft.shield():
        pyweft.interrupt(threading.get_ident(), Stop())
        code = compile(small_source, "", "exec")
    while True:
        pass
except Stop:
    print(code == compile(small_source, "", "exec"))  # prints: True
