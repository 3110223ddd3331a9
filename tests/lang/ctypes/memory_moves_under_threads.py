# An access stays within its object's memory, although other threads resize the object or the buffer beneath it.
import _cdata
import contextlib
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_char, memset, resize

text, buffer = (c_char * 8)(*b"constant"), bytearray(64)


def resize_text():
    resize(text, 4000)
    resize(text, 8)


def use_text():
    assert text[:] == b"constant"
    with contextlib.suppress(ValueError):
        assert text.raw[:8] == bytes(text)[:8] == b"constant"
        _cdata.set_bytes(text, 3000, b"x" * 99)


def resize_buffer():
    with contextlib.suppress(BufferError):
        buffer.clear()
        buffer.extend(bytes(64))


def use_buffer():
    try:
        borrowed = (c_char * 64).from_buffer(buffer)
    except ValueError:
        return
    memset(borrowed, 1, 64)
    assert borrowed.raw == buffer == b"\1" * 64


def repeat(action):
    for _ in range(1000):
        action()


with ThreadPoolExecutor(4) as pool:
    list(pool.map(repeat, [resize_text, use_text, resize_buffer, use_buffer]))
