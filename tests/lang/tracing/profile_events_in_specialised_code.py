# A profiler sees the same events in code that has been specialised as it does beside a tracer, which runs general forms.
import cProfile
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any


class Shelf:
    def __init__(self, size: int = 2) -> None:
        self.items = list(range(size))

    @property
    def first(self) -> int:
        return self.items[0]

    def __getitem__(self, index: int) -> int:
        return self.items[index]

    def each(self) -> Iterator[int]:
        yield from self.items

    def __del__(self) -> None:
        pass


def fail(*, reason: str) -> None:
    try:
        raise KeyError(reason)
    finally:
        abs(1)


def work() -> int:
    shelf, total = Shelf(), 0
    items, each = shelf.items, shelf.each
    for item in items:
        total += len(items) + shelf.first + shelf[item] + sum(each())
    for item in shelf.each():
        try:
            fail(reason=str(item))
        except KeyError:
            items[:1] = items[:1]
    return total


def events(tracer: Callable[..., None] | None) -> list[tuple[str, str]]:
    seen = []

    def note(frame: FrameType, event: str, argument: Any) -> None:
        seen.append((event, argument.__name__ if event.startswith("c_") else frame.f_code.co_name))

    sys.settrace(tracer)
    sys.setprofile(note)
    work()
    sys.setprofile(None)
    sys.settrace(None)
    return seen


expected = events(lambda *_: None)
for _ in range(3000):
    work()
print(events(None) == expected, expected.count(("c_call", "len")))  # prints: True 2

profiler = cProfile.Profile()
for _ in range(3):
    profiler.runcall(work)
calls = {getattr(entry.code, "co_name", entry.code): entry.callcount for entry in profiler.getstats()}
names = "__init__", "first", "__getitem__", "each", "fail", "__del__"
print([calls[name] for name in names])  # prints: [3, 6, 6, 27, 6, 3]
print(calls["<built-in method builtins.len>"])  # prints: 6
