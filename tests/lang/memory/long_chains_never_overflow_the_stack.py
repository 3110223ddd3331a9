# Native code that calls native code gives a result or RecursionError, however long the chain.
import collections
import contextvars
import functools
import io
import itertools
import json
import marshal
import operator
import sys
import threading
import types
import typing
import warnings
import weakref

LENGTH = 3000
kept = []


def instance(**members):
    return type("Link", (), members)()


def keep(value):
    kept.append(value)
    return value


def unflattened(inner):
    partial = functools.partial(inner)
    partial.mark = 1
    return partial


def holding(inner):
    return instance(__repr__=inner.__repr__, __eq__=inner.__eq__, __hash__=inner.__hash__)


def caused_by(inner):
    error = ValueError()
    error.__cause__ = inner
    return error


def delegate(inner):
    yield from inner


async def awaiting(inner):
    await inner


async def relaying(inner):
    async for item in inner:
        yield item


class Sub(dict):
    pass


CALLS = [lambda link: link("ab"), repr, hash, lambda link: link.__doc__, lambda link: link.missing, dir,
         lambda link: link.__isabstractmethod__, lambda link: link.__name__, lambda link: link.__qualname__,
         lambda link: link.__annotations__, lambda link: link.__reduce__(), lambda link: instance(x=link).x]
ITERATES = [next, repr, operator.length_hint, lambda link: link.__reduce__(), lambda link: link.throw(KeyError),
            lambda link: link.close()]
SHOWS = [repr, str, hash, format, dir, len, bool, list, json.dumps, marshal.dumps, sys.getsizeof,
         lambda link: isinstance(1, link), lambda link: issubclass(int, link), lambda link: link.__parameters__,
         lambda link: link[int], lambda link: link | link, lambda link: link(), lambda link: link.missing,
         lambda link: link.copy(), lambda link: "".startswith(link), lambda link: 1 in link]
STREAMS = [repr, lambda link: link.closed, lambda link: link.name, lambda link: link.read(1), lambda link: link.tell(),
           lambda link: link.fileno(), lambda link: link.isatty(), lambda link: link.flush(), lambda link: link.close()]
T = typing.TypeVar("T")

CHAINS = [
    (CALLS, lambda: len, [
        lambda f: f.__call__, staticmethod, classmethod, property, unflattened, functools.cache,
        lambda f: types.MethodType(f, 1), lambda f: functools.partial(operator.call, f),
        lambda f: instance(__call__=f), lambda f: type("Link", (), {"__new__": f}),
        lambda f: type("Link", (), {"__new__": f}).__call__, lambda f: type("Link", (), {"__init__": f}),
        lambda f: weakref.proxy(keep(unflattened(f))), lambda f: instance(__get__=f, __call__=f),
        lambda f: functools.partial(contextvars.Context().run, f), functools.cmp_to_key,
        lambda f: types.GenericAlias(f, ()), lambda f: operator.methodcaller("count", f),
    ]),
    (ITERATES, lambda: iter("ab"), [
        enumerate, zip, itertools.chain, itertools.cycle, itertools.accumulate, itertools.pairwise, itertools.groupby,
        itertools.zip_longest, itertools.chain.from_iterable, delegate, lambda it: (item for item in it),
        lambda it: map(id, it), lambda it: filter(None, it), lambda it: iter(it.__next__, 0),
        lambda it: itertools.islice(it, 9), lambda it: itertools.batched(it, 1), lambda it: itertools.starmap(id, it),
        lambda it: itertools.compress(it, "ab"), lambda it: itertools.takewhile(id, it),
        lambda it: itertools.dropwhile(id, it), lambda it: itertools.filterfalse(id, it),
        lambda it: itertools.tee(zip(it))[0], lambda it: weakref.proxy(keep(delegate(it))),
        lambda it: instance(__next__=it.__next__, __iter__=it.__iter__), itertools.repeat,
    ]),
    ([lambda link: link.send(None), lambda link: link.close()], lambda: awaiting(1), [awaiting]),
    ([lambda link: link.asend(None).send(None), lambda link: link.aclose().send(None)], lambda: relaying(1), [relaying]),
    (SHOWS, lambda: T, [
        lambda x: (x,), lambda x: [x], lambda x: {1: x}, lambda x: frozenset([x]), slice, ValueError, KeyError,
        lambda x: Sub(a=x), lambda x: collections.deque([x]), lambda x: collections.OrderedDict(a=x),
        lambda x: {1: x}.items(), lambda x: {1: x}.values(), lambda x: types.SimpleNamespace(a=x), types.CellType,
        lambda x: list[x], lambda x: list[[x]], lambda x: types.GenericAlias(x, x), lambda x: list[x,] | None,
        lambda x: typing.TypeAliasType("A", x), typing.ParamSpecArgs, lambda x: OSError(1, x), holding,
        lambda x: SyntaxError(x), operator.itemgetter, lambda x: weakref.ref(keep(holding(x))),
        lambda x: weakref.proxy(keep(holding(x))), lambda x: contextvars.ContextVar("v", default=x),
        lambda x: instance(__bases__=(x,)), lambda x: types.ModuleType("m", x),
    ]),
    (SHOWS, dict, [types.MappingProxyType, lambda x: collections.defaultdict(x.copy),
                   lambda x: instance(__len__=x.__len__, __getitem__=x.__getitem__, __contains__=x.__contains__)]),
    ([bytes, len, hash, lambda link: link.obj], bytes, [memoryview, lambda x: instance(__buffer__=x.__buffer__)]),
    ([int, float, abs, operator.index, lambda link: link + 1], int, [
        lambda x: instance(__index__=x.__index__, __abs__=x.__abs__, __add__=x.__add__)]),
    ([repr, lambda link: link.split(KeyError), lambda link: link.subgroup(ValueError)], ValueError,
     [lambda x: ExceptionGroup("g", [x]), caused_by]),
    (STREAMS, io.BytesIO, [io.BufferedReader, io.BufferedRandom, lambda raw: io.BufferedRWPair(raw, io.BytesIO()),
                           lambda raw: io.BufferedRWPair(io.BytesIO(), raw)]),
    ([lambda link: link.decode(b"a"), lambda link: link.getstate(), lambda link: link.reset()], lambda: None,
     [lambda decoder: io.IncrementalNewlineDecoder(decoder, True)]),
]


def build(start, wrap):
    link = start()
    try:
        for _ in range(LENGTH):
            link = wrap(link)
    except RecursionError:
        pass
    return link


def use_all():
    overflows = 0
    for uses, start, wraps in CHAINS:
        for wrap in wraps:
            link, twin = build(start, wrap), build(start, wrap)
            for use in [lambda link: link == twin, lambda link: link < twin, *uses]:
                try:
                    use(link)
                except RecursionError:
                    overflows += 1
                except Exception:
                    pass
            kept.clear()
    print(overflows > 100)  # prints: True


warnings.simplefilter("ignore")
sys.unraisablehook = lambda report: None
threading.stack_size(128 << 10)
thread = threading.Thread(target=use_all)
thread.start()
thread.join()
