"""Stop threads safely, limit how long code runs, and see what each thread is doing."""

from threading import Thread
from types import TracebackType
from typing import NamedTuple, final

class Cancelled(BaseException):
    """The job was cancelled. Catching this does not stop it from coming again."""

def interrupt(thread: Thread | int, exception: type[BaseException] | BaseException) -> bool:
    """Raise an exception, once, in a thread. False if that thread has ended."""

def cancel(thread: Thread | int) -> bool:
    """Raise `Cancelled` in a thread again and again until it ends, letting cleanup run. False if it has ended."""

@final
class shield:
    """Holds interrupts and outer timeouts back until the block ends."""

    def __enter__(self) -> None: ...
    def __exit__(
        self, kind: type[BaseException] | None, exception: BaseException | None, traceback: TracebackType | None, /
    ) -> None: ...

@final
class timeout:
    """Stops the block when its time is up, and then raises `TimeoutError`."""

    def __new__(cls, seconds: float) -> timeout: ...
    def __enter__(self) -> None: ...
    def __exit__(
        self, kind: type[BaseException] | None, exception: BaseException | None, traceback: TracebackType | None, /
    ) -> None: ...

class FrameInfo(NamedTuple):
    """One call on a thread's stack."""

    filename: str
    lineno: int
    name: str
    line: str

class ThreadInfo(NamedTuple):
    """A thread at one moment. Its stack lists the outermost call first."""

    ident: int
    native_id: int
    name: str
    stack: tuple[FrameInfo, ...]
    waiting_for: str | None
    blocked_by: int | None
    deadlocked: bool

def threads() -> list[ThreadInfo]:
    """Every thread, newest first."""

def format_threads() -> str:
    """What `threads` tells, as text that ends by naming any deadlock."""
