"""The programs of allocation_failures.rs. Each is given an object to hold, which must be gone afterwards."""

import array
import ast
import asyncio
import binascii
import collections
import cProfile
import csv
import datetime
import decimal
import functools
import gc
import hashlib
import heapq
import hmac
import io
import itertools
import json
import marshal
import pickle
import re
import struct
import sys
import warnings
import weakref
import zlib
from xml.etree import ElementTree

from failures import fail

PROGRAMS = []
program = PROGRAMS.append


class Held:
    def __repr__(self):
        return "held"


@program
def lists(held):
    items = [held, 3, 1]
    items += range(40)
    items[2:3] = [held] * 9
    items.insert(0, (held, held))
    numbers = sorted((item for item in items if type(item) is int), key=lambda number: -number)
    first, *rest = items
    return repr((first, rest[::3], numbers, tuple(items), list(reversed(items)), items.copy()))


@program
def dicts_and_sets(held):
    table = {str(number): held for number in range(30)} | {"a": 1}
    table.update(zip("xyz", range(3)))
    del table["7"]
    keys = set(table) - {"a"} ^ frozenset("xq")
    return repr((dict(table, b=2), sorted(keys), list(table.items()), dict.fromkeys("abc", held), table.popitem()))


@program
def text(held):
    percent, braces = "%s %5d", "{} {x}"
    line = f"{held!r:>9} {1.5:08.3f} {10**30:,} é" + percent % (held, 7) + braces.format(1, x=held)
    parts = [line.upper(), line.title(), line.replace("e", "€€"), *line.split(), (line * 9)[200], chr(0x20AC)]
    return "|".join(parts).encode("utf-16").decode("utf-16"), ascii(line), line.partition(" "), str(3**99)


@program
def buffers(held):
    data = bytearray(b"abc" * 30)
    data += bytes(range(9))
    numbers = array.array("i", range(30))
    numbers.extend(numbers)
    packed = struct.pack("<3h4s", 1, 2, 3, b"abcd")
    return bytes(memoryview(data)[::2]), data.split(b"c"), numbers.tolist(), struct.unpack("<3h4s", packed), data.hex()


@program
def classes(held):
    class Base:
        __slots__ = ("slot",)
        kept = held

        def __init_subclass__(cls, **options):
            cls.options = options

    class Derived(Base, flag=1):
        def __init__(self, *args, **kwargs):
            super().__init__()
            self.slot, self.args, self.kwargs = held, args, kwargs

        @property
        def size(self):
            return len(self.args)

    instance = Derived(1, 2, 3, 4, 5, key=held)
    return repr((vars(instance), instance.size, Derived.options, [base.__name__ for base in Derived.__mro__]))


@program
def generators_and_errors(held):
    def inner(value):
        try:
            yield value
        finally:
            value = None

    def outer():
        yield from inner(held)
        raise ExceptionGroup("both", [KeyError(held), ValueError("text")])

    seen = []
    try:
        seen.extend(outer())
    except* KeyError as group:
        seen.append(group.exceptions)
    except* ValueError:
        seen.append("value")
    try:
        held.missing
    except AttributeError as error:
        seen.append(str(error))
    return repr(seen)


@program
def compiling(held):
    namespace = {"held": held}
    exec("def f(a, b=(1, 'two', 3.5)): return [(a, item) for item in b]\nresult = f(held)", namespace)
    code = marshal.loads(marshal.dumps(compile("1 + len('abc')", "source", "eval")))
    return repr(namespace["result"]), eval(code), ast.parse("x = f(1)").body[0].value.func.id


@program
def containers(held):
    queue, ordered, heap = collections.deque(range(20), 30), collections.OrderedDict(a=held, b=2), []
    queue.extendleft([held] * 20)
    ordered.move_to_end("a")
    for number in range(20, 0, -1):
        heapq.heappush(heap, (number, "item"))
    cached = functools.lru_cache(3)(functools.partial(max, 2))
    pairs = list(itertools.chain(*itertools.tee(itertools.product("ab", [held]))))
    return repr((queue, ordered, heap, [cached(number) for number in range(6)], pairs, weakref.ref(held)()))


@program
def formats(held):
    value = {"key": [1, 2.5, "é", None, {"inner": "x" * 200}]}
    stream = io.StringIO()
    csv.writer(stream).writerows([["a,b", 1], [held, "c"]])
    rows = list(csv.reader(io.StringIO(stream.getvalue())))
    return json.loads(json.dumps(value)), pickle.loads(pickle.dumps([1, "two"])), rows


@program
def pickles(held):
    zone = datetime.timezone(datetime.timedelta(hours=1), "East")
    when = datetime.datetime.fromisoformat("2020-01-02T03:04:05Z").astimezone(zone)
    value = [when, {"key": (2**80, b"x" * 300, {1})}, bytearray(3), [str(number) for number in range(70)]]
    stream = io.BytesIO()
    pickle.Pickler(stream, 2).dump(value)
    stream.seek(0)
    return pickle.Unpickler(stream).load(), pickle.loads(pickle.dumps(value)), repr(when), str(when), repr(held)


@program
def patterns_and_streams(held):
    pattern, wrapped = re.compile(r"(?P<word>\w+) (\d+)"), io.TextIOWrapper(io.BytesIO(b"ab 1\ncd 22\n"), "utf-8")
    lines = wrapped.read()
    packed = zlib.compress(lines.encode() * 9)
    return (
        pattern.findall(lines),
        pattern.sub(r"\2 \g<word>", lines),
        pattern.match(lines).groupdict(),
        zlib.decompress(packed),
        binascii.b2a_base64(packed),
        hashlib.sha256(packed).hexdigest(),
    )


@program
def decimals(held):
    context = decimal.Context(prec=50, traps=[decimal.DivisionByZero])
    price, third = decimal.Decimal("-1_234.565"), context.divide(1, 3)
    try:
        context.divide(price, 0)
    except decimal.DivisionByZero as error:
        caught = repr((error, held))
    numbers = [price * 3 + 1, round(price, 2), context.sqrt(third), context.ln(2), decimal.Decimal(0.1)]
    return repr(numbers), f"{price:>12,.1f}", price.as_tuple(), third.as_integer_ratio(), repr(context.copy()), caught


@program
def pickled_objects(held):
    value = [collections.OrderedDict(a=decimal.Decimal("1.5")), ValueError("text"), range(3), frozenset("a")]
    return repr([pickle.loads(pickle.dumps(value, protocol)) for protocol in (0, 5)]), repr(held)


@program
def dates(held):
    start = datetime.datetime(2024, 2, 28, 23, 30, tzinfo=datetime.UTC)
    end = start + datetime.timedelta(days=1.5) * 2
    texts = end.isoformat(), end.strftime("%a %d %b %Y %z"), str(end - start), repr(end.timetz()), repr(held)
    return texts, end.isocalendar(), end.timestamp(), end.date().replace(day=1), end.timetuple()


@program
def xml_trees(held):
    root = ElementTree.fromstring('<a xmlns:n="urn:n" k="é">one<b>two &amp; three</b><n:c/></a>')
    ElementTree.SubElement(root, "d", key=repr(held)).text = "<four>"
    root[0].tail = held
    tags = [element.tag for element in root.iter()]
    root[0].tail = None
    return tags, root.findtext("b"), root.items(), ElementTree.tostring(root[-1], "unicode")


@program
def message_codes(held):
    code = hmac.new(b"key" * 30, repr(held).encode(), "sha256")
    other = code.copy()
    other.update(b"more")
    return code.hexdigest(), hmac.compare_digest(other.digest(), code.digest()), hmac.digest(b"key", b"text", "sha1")


class Loop:
    """Unlike asyncio's loops, it lets a callback's exception out, so a failure cannot leave it waiting for ever."""

    def __init__(self):
        self.ready = []

    def get_debug(self):
        return False

    def call_soon(self, callback, *args, context):
        self.ready.append((callback, args))

    def call_exception_handler(self, context):
        pass

    def run(self):
        while self.ready:
            callback, args = self.ready.pop(0)
            callback(*args)


@program
def tasks(held):
    async def wait(future):
        return await future

    loop = Loop()
    future = asyncio.Future(loop=loop)
    first, second = [asyncio.Task(wait(future), loop=loop) for _ in range(2)]
    outer = asyncio.Task(wait(first), loop=loop, name="outer")
    loop.run()
    pending = len(asyncio.all_tasks(loop))
    future.set_result(held)
    loop.run()
    return repr((outer.result(), second.result(), outer.get_name(), pending))


@program
def profiling(held):
    profile = cProfile.Profile(int)
    text = profile.runcall(lambda: repr([held]).upper())
    return text, [(entry.callcount, len(entry.calls or ())) for entry in profile.getstats()]


def is_out_of_memory(error):
    if isinstance(error, BaseExceptionGroup):
        return any(map(is_out_of_memory, error.exceptions))
    return isinstance(error, MemoryError)


def run(program, start, end):
    """Gives the result or the exception, how many allocations there were, and a weak reference to what was held."""
    held = Held()
    reference = weakref.ref(held)
    try:
        fail(start, end)
        outcome = program(held)
    except BaseException as error:
        count = fail(0, 0)
        return (MemoryError if is_out_of_memory(error) else repr(error)), count, reference
    count = fail(0, 0)
    return outcome, count, reference


def check_all():
    faults, errors = [], 0
    sys.unraisablehook = lambda report: None
    warnings.filterwarnings("ignore", "coroutine .* was never awaited")
    for program in PROGRAMS:
        expected = program(Held())
        _, count, _ = run(program, 0, 0)
        references = []
        # One allocation fails, or else that one and all after it.
        for start, length in itertools.product(range(count), [1, 10**9]):
            outcome, _, reference = run(program, start, start + length)
            references.append(reference)
            errors += outcome is MemoryError
            if outcome is not MemoryError and outcome != expected:
                faults.append(f"{program.__name__}, from allocation {start} for {length}: {outcome!r:.300}")
        gc.collect()
        if any(reference() for reference in references):
            faults.append(f"{program.__name__} leaks")
        if program(Held()) != expected:
            faults.append(f"{program.__name__} no longer works")
    return faults, errors
