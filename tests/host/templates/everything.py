"""Holds one of each kind of state. `describe` reads it all, and `change` changes it all."""

import abc
import array
import builtins
import codecs
import collections
import contextvars
import copyreg
import csv
import dataclasses
import datetime
import decimal
import enum
import functools
import gc
import hashlib
import io
import itertools
import json
import logging
import os
import re
import sys
import threading
import typing
import warnings
import weakref


class Base:
    limit = 1

    def __init__(self):
        self.items = [1]

    def total(self):
        return sum(self.items) + self.limit


class Derived(Base):
    def total(self):
        return super().total() * 2


class Slotted:
    __slots__ = ("x", "__weakref__")


class Text(str):
    pass


class Blob(bytes):
    pass


class Shape(abc.ABC):
    @abc.abstractmethod
    def area(self): ...


class Colour(enum.Enum):
    RED = [1]


@dataclasses.dataclass
class Order:
    tags: list[str] = dataclasses.field(default_factory=list)


def with_defaults(items=[], *, options={}):  # noqa: B006
    return items, options


def make_counter():
    count = 0

    def counter():
        nonlocal count
        count += 1

    return counter


@functools.cache
def cached(n):
    return [n]


@functools.singledispatch
def kind(value):
    return "other"


def numbers():
    seen = []
    while True:
        seen.append(len(seen))
        yield list(seen)


def fail(local):
    raise ValueError(local)


try:
    fail([1])
except ValueError as caught:
    error = caught

instance, slotted, text, blob = Derived(), Slotted(), Text("é" * 300), Blob(b"12345678")
slotted.x = text.note = blob.note = [1]
counter, generator, count = make_counter(), numbers(), itertools.count()
next(generator)
cached(1)
pair = collections.namedtuple("pair", "left right")([1], "right")
nested = {"list": [{"set": {1}}], "tuple": ([1],), instance: "by identity", Base: frozenset([Derived])}
loop = []
loop.append(loop)
containers = [collections.deque([1]), bytearray(b"a"), array.array("b", [1])]
mappings = [collections.OrderedDict(a=1), collections.defaultdict(list, a=[1]), collections.Counter("a")]
weak_set, weak_values = weakref.WeakSet([instance]), weakref.WeakValueDictionary(a=slotted)
partial = functools.partial(with_defaults, [1])
streams, digest = [io.StringIO(), io.BytesIO()], hashlib.sha256(b"a")
lock, event, variable = threading.Lock(), threading.Event(), contextvars.ContextVar("variable", default=[1])
pattern, alias = re.compile(r"(?P<word>\w+)"), typing.Optional[Base]  # noqa: UP045
when = datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC)
logger = logging.getLogger("rules")


def describe():
    return [
        repr(item)
        for item in [
            (vars(instance), instance.total(), type(instance).__name__, Base.limit, Derived.__bases__),
            ([cls.__name__ for cls in Base.__subclasses__()], slotted.x, text.note, text[299], blob, blob.note),
            (issubclass(int, Shape), Colour.RED.value, Order(), Order.__dataclass_fields__.keys()),
            (with_defaults(), vars(with_defaults), with_defaults.__name__, counter.__closure__[0].cell_contents),
            (cached.cache_info(), kind(1), count, generator.gi_frame.f_locals["seen"] if generator.gi_frame else None),
            (error.args, error.__traceback__.tb_next.tb_frame.f_locals["local"], error.__traceback__.tb_lineno),
            (pair, nested["list"], nested["tuple"], nested.get(instance), Derived in nested[Base], len(loop)),
            (containers, mappings, len(weak_set), list(weak_values), partial.args, partial.keywords),
            ([stream.getvalue() for stream in streams], digest.hexdigest(), lock.locked(), event.is_set()),
            (variable.get(), pattern.match("a").groupdict(), alias, when, logger.level, logger.handlers),
            (abs(-1), hasattr(builtins, "added"), json.dumps([1]), "added" in globals(), "json" in sys.modules),
            (sys.path, dict(os.environ), sys.getswitchinterval(), sys.get_int_max_str_digits(), sys.stdout.errors),
            (gc.isenabled(), gc.get_threshold(), gc.callbacks, warnings.filters, csv.field_size_limit()),
            (sorted(csv.list_dialects()), decimal.DefaultContext.prec, Base in copyreg.dispatch_table),
            ("é".encode("ascii", "replace"), sys.monitoring.get_tool(2), sys.excepthook, threading.stack_size()),
        ]
    ]


def change():
    global added, slotted
    instance.items.append(2)
    instance.__class__ = type("Other", (Base,), {})
    Base.limit, Base.total, Derived.__bases__ = 5, lambda self: 0, (instance.__class__,)
    slotted.x.append(2)
    Shape.register(int)
    Colour.RED.value.append(2)
    Order.__repr__ = lambda self: "changed"
    with_defaults()[0].append(1)
    with_defaults()[1]["a"] = with_defaults.note = with_defaults.__name__ = "changed"
    counter()
    cached(2)
    kind.register(int, lambda value: "int")
    next(count), next(generator)
    error.args[0].append(2)
    pair.left.append(2)
    nested["list"][0]["set"].add(2)
    nested["tuple"][0].append(2)
    loop.append(2)
    for container in containers:
        container.append(2)
    for mapping in mappings:
        mapping["b"] = 2
    weak_set.clear()
    weak_values["b"] = instance
    partial.args[0].append(2)
    streams[0].write("a"), streams[1].write(b"a"), digest.update(b"b"), lock.acquire(), event.set()
    variable.get().append(2)
    logger.setLevel(10)
    builtins.added = added = 1
    builtins.abs = lambda value: -1
    json.dumps = lambda value: "changed"
    del sys.modules["json"]
    sys.path.append("changed")
    sys.setswitchinterval(1), sys.set_int_max_str_digits(1000), sys.stdout.reconfigure(errors="ignore")
    gc.disable(), gc.set_threshold(1), gc.callbacks.append(slice)
    warnings.simplefilter("error"), csv.field_size_limit(1), csv.register_dialect("changed")
    decimal.DefaultContext.prec = 3
    copyreg.dispatch_table[Base] = None
    codecs.register_error("replace", lambda error: ("!", error.end))
    sys.monitoring.use_tool_id(2, "changed")
    sys.excepthook = print
