# No class attribute, resize or reassigned class leads outside an object's memory.
import ctypes
from ctypes import *


def raises(kind, function, *args):
    try:
        function(*args)
    except kind:
        return True
    return False


class Small(Structure):
    _fields_ = [("first", c_int)]


class Large(Structure):
    _fields_ = [("padding", c_char * 100_000), ("last", c_int), ("inner", Small)]


small = Small()
assert raises(ValueError, Large.last.__get__, small) and raises(ValueError, Large.last.__set__, small, 1)
small.__class__ = Large
assert raises(ValueError, getattr, small, "inner") and raises(ValueError, getattr, small, "padding")
assert bytes(small) == bytes(4)
assert raises(ValueError, (Large * 1)().__setitem__, 0, small)


class Pair(Array):
    _type_ = c_int
    _length_ = 2


pair = Pair()
Pair._length_, Pair._type_ = 1 << 30, Large
assert len(pair) == 2 and raises(IndexError, pair.__getitem__, 2)
Pair.__storage__.length = 1 << 30
assert raises(ValueError, pair.__getitem__, 1 << 20) and raises(ValueError, pair.__setitem__, 2, 0)

# Parts, pointers and views keep the memory that an object had before it was resized.
large = Large(last=7, inner=(8,))
inner, view, address = large.inner, memoryview(large).cast("B"), pointer(large)
resize(large, 1 << 20)
assert (large.last, inner.first, len(view), len(bytes(large))) == (7, 8, sizeof(Large), 1 << 20)
assert address[0].last == 7
assert raises(ValueError, resize, inner, 64) and raises(MemoryError, resize, large, 1 << 62)
assert raises(MemoryError, c_char * (1 << 62))

# A py_object's bytes are looked up, not followed.
assert raises(ValueError, lambda: py_object.from_buffer_copy(b"\x10" * 8).value)


# A union's buffer has the format "B", whatever its size.
class Either(Union):
    _fields_ = [("number", c_int)]


class Nothing(Union):
    _fields_ = []


assert raises(ValueError, memoryview((Either * 2)()).__setitem__, slice(None), b"ab")
assert raises(NotImplementedError, memoryview((Nothing * 2)()).tolist)
assert raises(OverflowError, memoryview, (Nothing * (1 << 40) * (1 << 40))())
assert raises(TypeError, setattr, Structure, "_fields_", []) and raises(TypeError, setattr, Array, "x", 1)

try:
    ctypes.pythonapi.PyThreadState_SetAsyncExc
except AttributeError as error:
    assert "does not support CPython's C API; use pyweft.interrupt" in str(error)
else:
    raise AssertionError
