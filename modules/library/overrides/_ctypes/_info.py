"""What is known of each C type."""

from _cdata import freeze

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ._scalars import Scalar

SIMPLE, ARRAY, STRUCTURE, POINTER, FUNCTION = range(5)


class Info:
    """A type's storage. It is fixed when the type is made, so later changes to `_type_` or `_length_` do nothing."""

    def __init__(self, owner: Any, kind: int, size: int, align: int, format: str) -> None:
        self.owner = owner
        self.kind = kind
        self.size = size
        self.align = align
        # The format, the item size and the shape of an instance's buffer.
        self.format = format
        self.item_size = size
        self.shape: tuple[int, ...] = ()
        # How a simple type is read and written.
        self.scalar: Scalar | None = None
        # The same, only for a fundamental type such as `c_int`, whose values reach programs as Python's own.
        self.plain: Scalar | None = None
        # The `Info` of an array's items, or of what a pointer points to.
        self.item: Any = None
        self.length = 0
        # A structure's fields, those of its bases first.
        self.fields: tuple[Any, ...] = ()
        # What a function pointer takes and gives.
        self.prototype: Any = None
        # What `_cdata.Signature` knows the type as. A structure's is worked out when it is first needed.
        self.description: Any = None
        self.has_pointer = kind in (POINTER, FUNCTION)
        # Whether `_fields_` can no longer be set.
        self.is_final = False
        self.pointer_type: Any = None

    def attach(self) -> None:
        type.__setattr__(self.owner, "__storage__", self)

    @property
    def code(self) -> str:
        """A simple type's `_type_`, and "-" for any other."""
        return self.scalar.code if self.scalar else "-"


def find_info(cls: Any) -> Info | None:
    """The storage of a C type. A subclass does not inherit it."""
    info = getattr(cls, "__storage__", None)
    return info if type(info) is Info and info.owner is cls else None


def info_of(cls: Any) -> Info:
    info = getattr(cls, "__storage__", None)
    if type(info) is not Info or info.owner is not cls:
        raise TypeError("abstract class")
    return info


def public(item: Any) -> Any:
    """Shows a function or class as `_ctypes`' own, for `repr` and `pickle`, and makes a class immutable."""
    item.__module__ = "_ctypes"
    if isinstance(item, type):
        freeze(item)
    return item
