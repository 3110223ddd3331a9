"""Code that another version of the compiler stored is compiled again or refused, and never run."""

import importlib
import importlib.util
import marshal
import pathlib
import py_compile
import sys
import tempfile

data = bytearray(marshal.dumps(compile("1", "<test>", "eval")))
print(eval(marshal.loads(data)))  # prints: 1
for place in range(1, 9):
    other = data.copy()
    other[place] ^= 1
    try:
        marshal.loads(other)
    except ValueError as error:
        assert "another implementation or version" in str(error), error
    else:
        raise AssertionError(place)

with tempfile.TemporaryDirectory() as folder:
    source = pathlib.Path(folder, "cached.py")
    source.write_text("answer = 'stale'")
    cache = pathlib.Path(py_compile.compile(source, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH))
    assert cache.read_bytes()[:2] == importlib.util.MAGIC_NUMBER[:2] == data[1:3]
    cache.write_bytes(bytes([data[1] ^ 1]) + cache.read_bytes()[1:])
    source.write_text("answer = 'fresh'")
    sys.path.insert(0, folder)
    print(importlib.import_module("cached").answer)  # prints: fresh
