# What ctypes does in memory that Python owns. tests/host/access.rs also runs this with no capability.
import copy
import ctypes.util
import gc
import math
import struct
from ctypes import *


def raises(kind, function, *args):
    try:
        function(*args)
    except kind:
        return True
    return False


class Node(Structure):
    pass


Node._fields_ = [("name", c_char_p), ("title", c_wchar_p), ("item", py_object), ("next", POINTER(Node))]
head = Node(b"fir" + bytes([115, 116]), "\N{SNAKE}\ud800", {"key": 1}, pointer(Node(b"", None, 2.5)))
gc.collect()
assert (head.name, head.title, head.item) == (b"first", "\N{SNAKE}\ud800", {"key": 1})
assert (head.next[0].name, head.next.contents.title, head.next[0].item) == (b"", None, 2.5)
assert not head.next[0].next and raises(ValueError, lambda: head.next[0].next[0])
assert raises(ValueError, copy.copy, head)


class Header(BigEndianStructure):
    _fields_ = [
        ("version", c_uint8, 4),
        ("delta", c_int8, 4),
        ("length", c_uint16),
        ("tag", c_char * 3),
        ("on", c_bool),
    ]


header = Header(4, -3, 0x1234, b"ab")
assert bytes(header) == b"\x4d\0\x12\x34ab\0\0" and header.delta == -3
assert Header.from_buffer_copy(b"." + bytes(header), 1).length == 0x1234


class Word(Union):
    _fields_ = [("number", c_float), ("bits", c_uint32)]


class Tagged(Structure):
    _anonymous_ = ["word"]
    _fields_ = [("tag", c_char), ("word", Word)]


assert (sizeof(Tagged), Tagged.bits.offset) == (8, 4)
assert Tagged(number=1.5).bits == struct.unpack("I", struct.pack("f", 1.5))[0]

numbers = (c_int32 * 4)(1, 2, 3, 4)
walker = cast(addressof(numbers) + 8, POINTER(c_int32))
walker[1] = 40
assert walker[-2:2] == [1, 2, 3, 40] and c_int32.from_address(addressof(numbers)).value == 1
assert memoryview(numbers) == memoryview(bytes(numbers)).cast("i")

text = create_string_buffer(b"abcdef")
memmove(byref(text, 1), text, 4)
memset(text, ord("-"), 1)
assert text.value == string_at(text) == b"-abcdf" and string_at(b"xyz", 2) == b"xy"
memoryview_at(text, 3)[:] = b"123"
assert cast(text, c_char_p).value == b"123cdf" and wstring_at(create_unicode_buffer("é!")) == "é!"

store = bytearray(8)
shared = (c_uint16 * 2).from_buffer(store, 4)
pointer(shared)[0][1] = 0xFFFF
assert store == b"\0\0\0\0\0\0\xff\xff" and raises(BufferError, store.clear)

thing = []
assert cast(id(thing), py_object).value is thing

for number in 0.0, -0.0, 1 / 3, 5e-324, -1.7976931348623157e308, math.inf, math.nan:
    assert repr(c_longdouble(number).value) == repr(number)


class Aligned(Structure):
    _align_ = 16
    _fields_ = [("byte", c_byte)]


assert all(addressof(each) % 16 == 0 for each in [Aligned() for _ in range(20)])

# A long list is built and walked through its pointers.
node = head
for number in range(2000):
    node.next = pointer(Node(b"%d" % number))
    node = node.next[0]
node, names = head, []
while node.next:
    node = node.next[0]
    names.append(int(node.name))
assert names == list(range(2000))
