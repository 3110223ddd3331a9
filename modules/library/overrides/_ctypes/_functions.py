"""Pointers to functions."""

import sys

from _cdata import POINTER_SIZE, CData, exclusively

from . import _paramflags, _threads
from ._callbacks import make_callback
from ._data import base_class, create
from ._info import FUNCTION, Info, info_of, public
from ._keeping import keep
from ._parameters import MISSING
from ._prototypes import FUNCFLAG_USE_ERRNO, Prototype
from ._scalars import ADDRESS
from ._types import CType_Type, find_symbol, handle_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


@public
class PyCFuncPtrType(CType_Type):
    """The metaclass of pointers to functions."""

    def _define_(cls, namespace: dict[str, Any]) -> None:
        own = vars(cls)
        if not isinstance(flags := own.get("_flags_"), int):
            raise TypeError("class must define _flags_ which must be an integer")
        info = Info(cls, FUNCTION, POINTER_SIZE, POINTER_SIZE, "X{}")
        use_errno = bool(flags & FUNCFLAG_USE_ERRNO)
        info.prototype = Prototype(use_errno, own.get("_argtypes_"), own.get("_restype_"), "_restype_" in own)
        info.description = ADDRESS
        info.attach()


def _prototype_of(function: Any) -> Prototype:
    return getattr(function, "_b_prototype_", None) or type(function).__storage__.prototype


def _change(function: Any, **changes: Any) -> None:
    def replace() -> None:
        object.__setattr__(function, "_b_prototype_", _paramflags.check(_prototype_of(function).replace(**changes)))

    exclusively(function, replace)


def _bind_symbol(function: Any, source: tuple[Any, ...], paramflags: Any = None) -> None:
    if len(source) != 2:
        raise TypeError("illegal func_spec argument")
    name, library = source
    sys.audit("ctypes.dlsym", library, name)
    _change(function, paramflags=paramflags, takes_thread=name in _threads.FUNCTIONS)
    ADDRESS.set(function, 0, find_symbol(handle_of(library), name, AttributeError))
    keep(function, 0, library)


@base_class
class CFuncPtr(CData, metaclass=PyCFuncPtrType):
    """The base of pointers to functions."""

    __slots__ = ("_b_prototype_",)

    def __new__(cls, source: Any = MISSING, /, *rest: Any, **kwargs: Any) -> Any:
        info = info_of(cls)
        self = create(info)
        if isinstance(source, tuple):
            _bind_symbol(self, source, *rest)
        elif rest:
            raise TypeError(f"function takes exactly 1 argument ({1 + len(rest)} given)")
        elif isinstance(source, int):
            ADDRESS.set(self, 0, source)
        elif callable(source):
            callback = make_callback(source, info.prototype)
            ADDRESS.set(self, 0, callback.address)
            keep(self, 0, callback)
        elif source is not MISSING:
            raise TypeError("argument must be callable or integer function address")
        return self

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        prototype = _prototype_of(self)
        has_flags = prototype.paramflags and prototype.types
        if has_flags:
            args = _paramflags.bind(prototype, args, kwargs)
        result = prototype.call(ADDRESS.get(self, 0), args)
        if prototype.errcheck is not None and (checked := prototype.errcheck(result, self, args)) is not args:
            return checked
        return _paramflags.outputs(prototype, args, result) if has_flags else result

    def __bool__(self) -> bool:
        return ADDRESS.get(self, 0) != 0

    def __repr__(self) -> str:
        return f"<{type(self).__name__} object at {id(self):#x}>"

    @property
    def restype(self) -> Any:
        """The type of the result, a function to convert it, or None if there is none."""
        return _prototype_of(self).restype

    @restype.setter
    def restype(self, value: Any) -> None:
        _change(self, restype=value, has_restype=True)

    @restype.deleter
    def restype(self) -> None:
        default = type(self).__storage__.prototype
        _change(self, restype=default.restype, has_restype=default.has_restype)

    @property
    def argtypes(self) -> Any:
        """The types of the arguments."""
        return _prototype_of(self).argtypes

    @argtypes.setter
    def argtypes(self, value: Any) -> None:
        _change(self, argtypes=type(self).__storage__.prototype.argtypes if value is None else value)

    @argtypes.deleter
    def argtypes(self) -> None:
        self.argtypes = None

    @property
    def errcheck(self) -> Any:
        """A function that is given each call's result, the function and the arguments."""
        return _prototype_of(self).errcheck

    @errcheck.setter
    def errcheck(self, value: Any) -> None:
        if not callable(value):
            raise TypeError("the errcheck attribute must be callable")
        _change(self, errcheck=value)

    @errcheck.deleter
    def errcheck(self) -> None:
        _change(self, errcheck=None)
