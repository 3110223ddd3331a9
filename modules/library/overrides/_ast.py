"""The classes of syntax tree nodes, made from the compiler's own description of them."""

import _syntax

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PyCF_ONLY_AST = 0x400
PyCF_TYPE_COMMENTS = 0x1000
PyCF_ALLOW_TOP_LEVEL_AWAIT = 0x2000
PyCF_OPTIMIZED_AST = 0x8000 | PyCF_ONLY_AST

_POSITIONS = ("lineno", "col_offset", "end_lineno", "end_col_offset")
_REPR_DEPTH = 3
_UNION = type(int | None)

# The one instance of each context and operator that parsed trees share.
_singletons: dict[str, AST] = {}


def _deprecated(message: str) -> None:
    import warnings

    warnings.warn(message, DeprecationWarning, stacklevel=3)


def _summary(value: object, depth: int) -> str:
    if isinstance(value, (list, tuple)):
        if not value:
            return repr(value)
        ends = [_summary(item, depth) if isinstance(item, AST) else repr(item) for item in (*value[:1], *value[1:][-1:])]
        items = (", ..., " if len(value) > 2 else ", ").join(ends)
        return f"[{items}]" if isinstance(value, list) else f"({items})"
    if not isinstance(value, AST):
        return repr(value)
    if depth <= 0:
        return f"{type(value).__name__}(...)"
    fields = ", ".join(f"{name}={_summary(getattr(value, name), depth - 1)}" for name in type(value)._fields)
    return f"{type(value).__name__}({fields})"


class AST:
    __module__ = "ast"
    # Real annotations would show in `AST.__annotations__`.
    _fields = ()  # type: tuple[str, ...]
    _attributes = ()  # type: tuple[str, ...]
    __match_args__ = ()

    def __init__(self, /, *args: object, **kwargs: object) -> None:
        cls = type(self)
        name, fields = cls.__name__, cls._fields
        if len(args) > len(fields):
            limit = f"{'at most ' if fields else ''}{len(fields)} positional argument{'' if len(fields) == 1 else 's'}"
            raise TypeError(f"{name} constructor takes {limit}")
        for field, value in zip(fields, args):
            setattr(self, field, value)
        for field, value in kwargs.items():
            if field in fields[: len(args)]:
                raise TypeError(f"{name} got multiple values for argument {field!r}")
            if field not in fields and field not in cls._attributes:
                _deprecated(
                    f"{name}.__init__ got an unexpected keyword argument {field!r}. Support for arbitrary keyword "
                    "arguments is deprecated and will be removed in Python 3.15."
                )
            setattr(self, field, value)
        types = getattr(cls, "_field_types", None)
        if types is None:
            return
        for field in fields[len(args) :]:
            if field in kwargs or isinstance(kind := types.get(field), _UNION):
                continue
            if kind is None:
                _deprecated(f"Field {field!r} is missing from {name}._field_types. This will become an error in Python 3.15.")
            elif getattr(kind, "__origin__", None) is list:
                setattr(self, field, [])
            elif kind is globals()["expr_context"]:
                setattr(self, field, _singletons["Load"])
            else:
                _deprecated(
                    f"{name}.__init__ missing 1 required positional argument: {field!r}. "
                    "This will become an error in Python 3.15."
                )

    def __repr__(self) -> str:
        return _summary(self, _REPR_DEPTH)

    def __reduce__(self) -> tuple[object, ...]:
        # Placeholders keep the constructor from warning, until the state replaces them.
        fields = type(self)._fields
        present = next((index for index, field in enumerate(fields) if field not in self.__dict__), len(fields))
        return type(self), (None,) * present, self.__dict__

    def __replace__(self, /, **changes: object) -> AST:
        cls = type(self)
        known = (*cls._fields, *cls._attributes)
        for field in changes:
            if field not in known:
                raise TypeError(f"{cls.__name__}.__replace__ got an unexpected keyword argument {field!r}.")
        values = {field: self.__dict__[field] for field in known if field in self.__dict__} | changes
        types = getattr(cls, "_field_types", {})
        missing = sorted(repr(field) for field in cls._fields if field not in values and not isinstance(types.get(field), _UNION))
        if missing:
            count = f"{len(missing)} keyword argument{'' if len(missing) == 1 else 's'}"
            raise TypeError(f"{cls.__name__}.__replace__ missing {count}: {', '.join(missing)}.")
        return cls(**values)


def _signature(name: str, fields: tuple[tuple[str, str, bool, bool], ...]) -> str:
    parts = ", ".join(f"{kind}{'?' * optional}{'*' * many} {field}" for field, kind, optional, many in fields)
    return f"{name}({parts})" if fields else name


def _define(name: str, base: type, doc: str, fields: tuple[tuple[str, str, bool, bool], ...], **members: object) -> type:
    names = tuple(field[0] for field in fields)
    members |= {field: None for field, _, optional, many in fields if optional and not many}
    members |= {"_fields": names, "__match_args__": names, "__module__": "ast", "__doc__": doc}
    globals()[name] = cls = type(name, (base,), members)
    return cls


def _define_all() -> None:
    families = _syntax.families()
    for family, located, classes in families:
        positions: dict[str, object] = {"_attributes": _POSITIONS if located else ()}
        if located and family not in ("pattern", "type_param"):
            positions |= {"end_lineno": None, "end_col_offset": None}
        if classes[0][0] == family:
            _define(family, AST, _signature(*classes[0]), classes[0][1], **positions)
            continue
        is_plain = not any(fields for _, fields in classes)
        separator = " | " if is_plain else f"\n{' ' * len(family)} | "
        base = _define(family, AST, f"{family} = {separator.join(_signature(*it) for it in classes)}", (), **positions)
        for name, fields in classes:
            cls = _define(name, base, _signature(name, fields), fields)
            if is_plain:
                _singletons[name] = object.__new__(cls)

    kinds: dict[str, Any] = globals() | {"identifier": str, "string": str, "int": int, "constant": object}
    for _, _, classes in families:
        for name, fields in classes:
            types = {}
            for field, kind, optional, many in fields:
                item = kinds[kind]
                types[field] = list.__class_getitem__(item) if many else item | None if optional else item
            kinds[name]._field_types = kinds[name].__annotations__ = types


_define_all()
