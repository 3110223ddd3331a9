"""Joins asyncio to a Rust host: lets a task await the host's futures, and the host stream an asynchronous iterator."""

import asyncio
import sys
import weakref

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Listener:
    """Wakes the tasks of one loop whose host futures have rung.

    Only the loop's selector refers to it strongly, so closing the loop closes the doorbell's descriptors.
    """

    def __init__(self, doorbell: Any) -> None:
        self.doorbell = doorbell
        self.waiting: dict[int, asyncio.Future[None]] = {}

    def answer(self) -> None:
        tokens = self.doorbell.tokens()
        for token in tokens:
            waiter = self.waiting.get(token)
            if waiter is not None and not waiter.done():
                waiter.set_result(None)
        # After an exception above, the doorbell goes on ringing, so no task is left waiting.
        self.doorbell.forget(len(tokens))


def start(future: Any, loop: Any) -> dict[int, asyncio.Future[None]]:
    """Starts a host future, and gives the table in which its task waits for it."""
    reference = getattr(loop, "_host_listener", None)
    listener = reference and reference()
    if listener is None:
        listener = Listener(future.new_doorbell())
        loop.add_reader(listener.doorbell.fileno(), listener.answer)
        loop._host_listener = weakref.ref(listener)
    future.start(listener.doorbell)
    return listener.waiting


async def await_host(future: Any) -> Any:
    """What a call of a coroutine function of the host's returns."""
    waiting: dict[int, asyncio.Future[None]] = {}
    try:
        loop = asyncio.get_running_loop()
        waiting = start(future, loop)
        while (outcome := future.advance()) is None:
            waiting[id(future)] = waiter = loop.create_future()
            await waiter
        return outcome[0]
    finally:
        waiting.pop(id(future), None)
        future.close()


class Stream:
    """Runs an asynchronous iterator in one task, whose loop runs only while the host wants an item."""

    def __init__(self, items: Any) -> None:
        self.items = aiter(items) if hasattr(items, "__aiter__") else items
        self.runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self.task: asyncio.Task[None] | None = None
        self.ready: list[Any] = []
        self.is_wanted = False
        self.is_closing = False

    def __next__(self) -> Any:
        """Runs the loop until there is an item. At the end, and on an exception, also closes the loop."""
        # A host function that was called from another loop may be the one that wants the item.
        outer = asyncio._get_running_loop()
        asyncio._set_running_loop(None)
        try:
            self.run()
        finally:
            try:
                if not self.ready:
                    self.is_closing = True
                    # As at the end of a `with` block, the runner sees any interrupt, and `finally` masks its cleanup.
                    self.runner.__exit__(*sys.exc_info())
            finally:
                asyncio._set_running_loop(outer)
        if not self.ready:
            raise StopIteration
        return self.ready.pop()

    def close(self) -> None:
        if not self.is_closing:
            self.is_closing = True
            self.ready.clear()
            try:
                self.__next__()
            except StopIteration:
                pass

    def run(self) -> None:
        loop = self.runner.get_loop()
        if self.task is None:
            self.task = loop.create_task(self.pump())
            self.task.add_done_callback(self.stop)
        self.is_wanted = True
        try:
            while not (self.ready or self.task.done()):
                loop.run_forever()
        finally:
            self.is_wanted = False
        if not self.ready:
            self.task.result()

    def stop(self, task: asyncio.Task[None]) -> None:
        # Otherwise it is the runner that runs the loop, to close it, and that must go on.
        if self.is_wanted:
            task.get_loop().stop()

    async def pump(self) -> None:
        task = self.task
        assert task is not None
        try:
            while not self.is_closing:
                self.ready.append(await anext(self.items))
                self.stop(task)
                try:
                    await asyncio.sleep(0)
                except asyncio.CancelledError as error:
                    # This is from a timeout or a task group inside the generator, so deliver it there instead.
                    if not self.is_closing:
                        task.uncancel()
                        task.cancel(*error.args)
        except StopAsyncIteration:
            pass
        finally:
            if hasattr(self.items, "aclose"):
                await self.items.aclose()
