"""The descriptors for the fields of structures and unions."""

from operator import attrgetter
from operator import index as to_index

from _cdata import CData, exclusively, freeze, get_root, get_string, part

from ._arrays import set_string
from ._data import store
from ._info import ARRAY, find_info
from ._scalars import WIDE_SIZE, decode_wide, encode_wide

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Text:
    """Reads and writes an array of characters as a string."""

    def __init__(self, length: int, is_wide: bool) -> None:
        self.length, self.is_wide = length, is_wide

    def get(self, data: Any, offset: int) -> bytes | str:
        if self.is_wide:
            return decode_wide(get_string(data, offset, self.length * WIDE_SIZE, True))
        return get_string(data, offset, self.length, False)

    def set(self, data: Any, offset: int, value: Any) -> None:
        if self.is_wide:
            if not isinstance(value, str):
                raise TypeError(f"unicode string expected instead of {type(value).__name__} instance")
            if len(value) > self.length:
                raise ValueError(f"string too long ({len(value)}, maximum length {self.length})")
            set_string(data, offset, self.length * WIDE_SIZE, encode_wide(value), WIDE_SIZE)
            return
        if not isinstance(value, bytes):
            raise TypeError(f"expected bytes, {type(value).__name__} found")
        value = value.partition(b"\0")[0]
        if len(value) > self.length:
            raise ValueError(f"bytes too long ({len(value)}, maximum length {self.length})")
        set_string(data, offset, self.length, value, 1)


class _Bits:
    """Reads and writes some of the bits of an integer."""

    def __init__(self, info: Any, size: int, shift: int) -> None:
        self.owner, self.number, self.is_boolean = info.owner, info.description, info.code in "?v"
        self.mask, self.shift = (1 << size) - 1, shift
        self.sign = 1 << (size - 1) if info.code in "bhilq" else 0

    def get(self, data: Any, offset: int) -> int:
        bits = (self.number.get(data, offset) >> self.shift) & self.mask
        return bits != 0 if self.is_boolean else (bits ^ self.sign) - self.sign

    def set(self, data: Any, offset: int, value: Any) -> None:
        if isinstance(value, self.owner):
            value = value.value
        bits = (bool(value) if self.is_boolean else to_index(value)) & self.mask
        # Another thread may be setting a neighbour in the same integer.
        exclusively(get_root(data), self._merge, data, offset, bits)

    def _merge(self, data: Any, offset: int, bits: int) -> None:
        self.number.set(data, offset, self.number.get(data, offset) & ~(self.mask << self.shift) | bits << self.shift)


class _Nested:
    """Reads and writes a field of an anonymous field."""

    def __init__(self, outer: CField, inner: CField) -> None:
        self.outer, self.inner = outer, inner

    def get(self, data: Any, offset: int) -> Any:
        return self.inner.__get__(self.outer.__get__(data))

    def set(self, data: Any, offset: int, value: Any) -> None:
        self.inner.__set__(self.outer.__get__(data), value)


class CField:
    """A field of a structure or a union."""

    __module__ = "ctypes"
    __slots__ = ("_name", "_info", "_offset", "_size", "_bits", "_index", "_is_anonymous", "_access", "_get")

    def __init__(
        self,
        *,
        name: str,
        type: Any,
        byte_size: int,
        byte_offset: int,
        index: int,
        _internal_use: bool,
        bit_size: int | None = None,
        bit_offset: int | None = None,
    ) -> None:
        if not _internal_use:
            raise TypeError("Cannot create CField object")
        if not isinstance(name, str):
            raise TypeError(f"CField() argument 'name' must be str, not {name.__class__.__name__}")
        if (info := find_info(type)) is None:
            raise TypeError(f"type of field {name!r} must be a C type")
        if byte_size != info.size:
            raise ValueError(f"byte size of field {name!r} ({byte_size}) does not match type size ({info.size})")
        self._name, self._info, self._index, self._is_anonymous = str.__str__(name), info, index, False
        self._offset, self._size = byte_offset, byte_size
        # The size and the offset of a bit field.
        self._bits: tuple[int, int] | None = None
        # What reads and writes the field, if that differs from an array's item of the same type.
        self._access: Any = None
        if bit_size is not None:
            self._bits = size, shift = to_index(bit_size), to_index(bit_offset or 0)
            if info.code not in "bBhHiIlLqQ?v":
                raise TypeError(f"bit fields not allowed for type {type.__name__}")
            if size <= 0 or shift < 0:
                raise ValueError(f"number of bits invalid for bit field {name!r}")
            if shift + size > 8 * byte_size:
                raise ValueError(f"bit field {name!r} overflows its type ({shift} + {size} > {8 * byte_size})")
            self._access = _Bits(info, size, shift)
        elif info.kind == ARRAY and info.item.code in "cu":
            self._access = _Text(info.length, info.item.code == "u")
        reader = self._access or info.plain
        self._get = reader and reader.get

    name = property(attrgetter("_name"), doc="The field's name.")
    type = property(attrgetter("_info.owner"), doc="The field's C type.")
    offset = byte_offset = property(attrgetter("_offset"), doc="The offset in bytes of the field, or of its integer.")
    byte_size = property(attrgetter("_size"), doc="The size in bytes of the field, or of its integer.")
    is_anonymous = property(attrgetter("_is_anonymous"), doc="Whether `_anonymous_` names the field.")

    @property
    def is_bitfield(self) -> bool:
        return self._bits is not None

    @property
    def bit_size(self) -> int:
        return self._bits[0] if self._bits else 8 * self._size

    @property
    def bit_offset(self) -> int:
        return self._bits[1] if self._bits else 0

    @property
    def size(self) -> int:
        """The size in bytes, or a bit field's size and offset packed together."""
        return self._bits[0] << 16 | self._bits[1] if self._bits else self._size

    def __get__(self, data: Any, owner: Any = None, /) -> Any:
        if data is None:
            return self
        if self._get:
            return self._get(data, self._offset)
        return part(self._info.owner, data, self._offset, self._size, self._index)

    def __set__(self, data: Any, value: Any, /) -> None:
        if not isinstance(data, CData):
            raise TypeError("not a ctype instance")
        if self._access:
            self._access.set(data, self._offset, value)
        else:
            store(self._info, data, self._offset, value, data, self._index)

    def __delete__(self, data: Any, /) -> None:
        raise TypeError("can't delete attribute")

    def __repr__(self) -> str:
        size = f"bit_size={self.bit_size}, bit_offset={self.bit_offset}" if self._bits else f"size={self._size}"
        return f"<ctypes.CField {self._name!r} type={self._info.owner.__name__}, ofs={self._offset}, {size}>"


freeze(CField)


def nested_field(outer: CField, inner: CField) -> CField:
    """The field that stands for `inner`, of the anonymous field `outer`."""
    field = object.__new__(CField)
    for name in CField.__slots__:
        setattr(field, name, getattr(inner, name))
    field._offset += outer._offset
    field._access = _Nested(outer, inner)
    field._get = field._access.get
    return field
