"""Makes an asyncio event loop wait where the checker sees it, and lets the search choose which sleeping task wakes.

A loop that has no descriptor to watch opens none, and waits on a queue. `timeouts.rs` knows the two waiting methods by name.
"""

import selectors
import time
from _queue import Empty, SimpleQueue
from asyncio import TimerHandle, futures
from collections.abc import Callable

import _checker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# A loop that has been busy for so many rounds lets other threads run, and wakes the tasks that were passed over.
PATIENCE = 100
# Sleeps that end within so many seconds of each other would usually end in the same round.
TOGETHER = 0.001

type Events = list[tuple[selectors.SelectorKey, int]]


class Selector(selectors.PollSelector):
    def __init__(self, loop: Any) -> None:
        super().__init__()
        self.loop = loop
        self.wakeups: SimpleQueue[None] = SimpleQueue()
        # The timers of `asyncio.sleep`, which the loop's own heap does not have.
        self.sleepers: list[TimerHandle] = []
        self.passed_over: set[int] = set()
        self.busy_rounds = 0

    def select(self, timeout: float | None = None) -> Events:
        if self.sleepers:
            self.sleepers = sorted(timer for timer in self.sleepers if not timer.cancelled())
        if timeout == 0:
            return self.look_while_busy()
        self.busy_rounds = 0
        # A sleep cannot outrun a timeout or another timer that is due before it.
        able = [timer for timer in self.sleepers if timeout is None or timer.when() <= self.loop._scheduled[0].when()]
        return self.wait_for_sleeper(able) if able else self.wait_for_timer(timeout) or []

    def look_while_busy(self) -> Events:
        self.busy_rounds += 1
        if self.busy_rounds % PATIENCE == 0:
            self.passed_over.clear()
            time.sleep(0)
        if self.sleepers:
            now = self.loop.time()
            self.wake([timer for timer in self.sleepers if timer.when() <= now and id(timer) not in self.passed_over])
        return super().select(0) if self.get_map() else []

    def wait_for_sleeper(self, able: list[TimerHandle]) -> Events:
        events = self.wait(max(able[0].when() - self.loop.time(), 0))
        if events is not None:
            return events
        first = [timer for timer in able if timer.when() <= able[0].when() + TOGETHER]
        choices = [[timer] for timer in able]
        if len(first) > 1:
            choices.insert(0, first)
        chosen = choices[_checker.pick(len(choices))]
        if (rest := chosen[-1].when() - self.loop.time()) > 0:
            time.sleep(rest)
        self.wake(chosen)
        self.passed_over = {id(timer) for timer in self.sleepers if timer.when() <= chosen[-1].when() + TOGETHER}
        return []

    def wait_for_timer(self, timeout: float | None) -> Events | None:
        return self.wait(timeout)

    def wait(self, timeout: float | None) -> Events | None:
        """Gives `None` if the time has passed."""
        if self.get_map():
            return super().select(timeout) or None
        try:
            self.wakeups.get(timeout=timeout)
        except Empty:
            return None
        return []

    def wake(self, timers: list[TimerHandle]) -> None:
        woken = {id(timer) for timer in timers}
        self.sleepers = [timer for timer in self.sleepers if id(timer) not in woken]
        self.loop._ready.extend(timers)


def adapt(cls: Any) -> None:
    """Changes the class of the default event loop. A loop that is given a selector stays as it was."""
    initialize, call_at, write_to_self = cls.__init__, cls.call_at, cls._write_to_self
    make_self_pipe, close_self_pipe = cls._make_self_pipe, cls._close_self_pipe

    def __init__(loop: Any, selector: selectors.BaseSelector | None = None) -> None:
        loop._csock = None
        initialize(loop, selector or Selector(loop))

    def _make_self_pipe(loop: Any) -> None:
        if not isinstance(loop._selector, Selector):
            make_self_pipe(loop)

    def _close_self_pipe(loop: Any) -> None:
        if loop._csock is not None:
            close_self_pipe(loop)

    def _write_to_self(loop: Any) -> None:
        selector = loop._selector
        if loop._csock is not None:
            write_to_self(loop)
        elif isinstance(selector, Selector):
            selector.wakeups.put(None)

    def with_self_pipe(method: Callable[..., Any]) -> Callable[..., Any]:
        def open_and_call(loop: Any, *args: Any, **keywords: Any) -> Any:
            if loop._csock is None and not loop.is_closed():
                make_self_pipe(loop)
            return method(loop, *args, **keywords)

        return open_and_call

    def schedule(loop: Any, when: float, callback: Callable[..., Any], *args: Any, context: Any = None) -> TimerHandle:
        is_sleep = callback is futures._set_result_unless_cancelled  # type: ignore[attr-defined]
        if not is_sleep or not isinstance(loop._selector, Selector):
            return call_at(loop, when, callback, *args, context=context)
        timer = TimerHandle(when, callback, args, loop, context)
        loop._selector.sleepers.append(timer)
        return timer

    cls.__init__, cls.call_at, cls._write_to_self = __init__, schedule, _write_to_self
    cls._make_self_pipe, cls._close_self_pipe = _make_self_pipe, _close_self_pipe
    for name in ("_add_reader", "_add_writer", "add_signal_handler"):
        setattr(cls, name, with_self_pipe(getattr(cls, name)))
