"""Print Python stacks on a crash, on a signal, or after a timeout.

With no global lock, a watchdog is an ordinary thread, so only the handler for fatal signals is native.
"""

import _signal
import _thread
import posix
import sys

import _faulthandler
from _faulthandler import _sigabrt, _sigsegv, disable, is_enabled  # noqa: F401

TYPE_CHECKING = False  # This is imported at start-up, so it loads no other Python module.
if TYPE_CHECKING:
    from types import FrameType

__all__ = [
    "cancel_dump_traceback_later",
    "disable",
    "dump_c_stack",
    "dump_traceback",
    "dump_traceback_later",
    "enable",
    "is_enabled",
    "register",
    "unregister",
]

_MOST_FRAMES = 100
_LONGEST_NAME = 500
_FATAL_SIGNALS = {_signal.SIGBUS, _signal.SIGILL, _signal.SIGFPE, _signal.SIGABRT, _signal.SIGSEGV}

# Files are kept, so that their descriptors stay open.
_fault_file: object = None
_registered: dict[int, tuple[object, object]] = {}
_watchdogs: list[tuple[_thread.LockType, _thread._ThreadHandle, object]] = []


def _descriptor(file: object) -> int:
    file = sys.stderr if file is None else file
    if file is None:
        raise RuntimeError("sys.stderr is None")
    if isinstance(file, int):
        if file < 0:
            raise ValueError("file is not a valid file descriptor")
        return file
    descriptor = file.fileno()  # type: ignore[attr-defined, union-attr]
    file.flush()  # type: ignore[attr-defined, union-attr]
    return descriptor


def _shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else name[:_LONGEST_NAME] + "..."


def _stack(title: str, frame: FrameType | None) -> str:
    lines: list[str] = []
    while frame is not None and len(lines) < _MOST_FRAMES:
        if frame.f_globals is not globals():
            file, function = _shortened(frame.f_code.co_filename), _shortened(frame.f_code.co_name)
            lines.append(f'  File "{file}", line {frame.f_lineno} in {function}\n')
        frame = frame.f_back
    ending = "  ...\n" if frame is not None else "" if lines else "  <no Python frame>\n"
    return f"{title} (most recent call first):\n{''.join(lines)}{ending}"


def _all_stacks(*, with_own: bool = True) -> str:
    own = _thread.get_ident()
    return "\n".join(
        _stack(f"{'Current thread' if ident == own else 'Thread'} {ident:#018x}", frame)
        for ident, frame in sys._current_frames().items()
        if with_own or ident != own
    )


def _write(descriptor: int, text: str) -> None:
    data = text.encode(errors="backslashreplace")
    while data:
        data = data[posix.write(descriptor, data) :]


def enable(file: object = None, all_threads: bool = True, c_stack: bool = True) -> None:
    """Print the stack of the thread that gets a fatal signal. Other threads cannot be read safely at that point."""
    global _fault_file
    _faulthandler.enable(_descriptor(file), all_threads, c_stack)
    _fault_file = file


def dump_traceback(file: object = None, all_threads: bool = True) -> None:
    """Print the stack of every thread, or of this one."""
    _write(_descriptor(file), _all_stacks() if all_threads else _stack("Stack", sys._getframe()))


def dump_c_stack(file: object = None) -> None:
    """Print the machine stack of this thread."""
    _write(_descriptor(file), _faulthandler.native_stack())


def dump_traceback_later(timeout: float, repeat: bool = False, file: object = None, exit: bool = False) -> None:
    """Print every stack after `timeout` seconds, in place of any earlier such request. `exit` then ends the process."""
    if not timeout > 0:
        raise ValueError("timeout must be greater than 0")
    if timeout > _thread.TIMEOUT_MAX:
        raise OverflowError("timeout value is too large")
    descriptor = _descriptor(file)
    seconds, microseconds = divmod(round(timeout * 1e6), 10**6)
    fraction = f".{microseconds:06}" if microseconds else ""
    heading = f"Timeout ({seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}{fraction})!\n"
    pending = _thread.allocate_lock()
    pending.acquire()

    def watch() -> None:
        while not pending.acquire(timeout=timeout):
            _write(descriptor, heading + _all_stacks(with_own=False))
            if exit:
                posix._exit(1)
            if not repeat:
                break

    cancel_dump_traceback_later()
    thread = _faulthandler.without_signals(lambda: _thread.start_joinable_thread(watch, daemon=True))
    _watchdogs.append((pending, thread, file))


def cancel_dump_traceback_later() -> None:
    """Withdraw the request made by `dump_traceback_later`."""
    while _watchdogs:
        pending, thread, _ = _watchdogs.pop()
        pending.release()
        thread.join()


def _check_signal(signum: int) -> None:
    if signum in _FATAL_SIGNALS:
        raise RuntimeError(f"signal {signum} cannot be registered, use enable() instead")
    if not 0 < signum < _signal.NSIG:
        raise ValueError("signal number out of range")


def register(signum: int, file: object = None, all_threads: bool = True, chain: bool = False) -> None:
    """Print stacks when the main thread handles this signal. `chain` also calls the handler that it had."""
    _check_signal(signum)
    descriptor = _descriptor(file)
    previous = _registered[signum][0] if signum in _registered else _signal.getsignal(signum)

    def handle(number: int, frame: FrameType | None) -> None:
        dump_traceback(descriptor, all_threads)
        if chain and callable(previous):
            previous(number, frame)
        elif chain and previous == _signal.SIG_DFL:
            _signal.signal(number, previous)
            _signal.raise_signal(number)
            _signal.signal(number, handle)

    _signal.signal(signum, handle)
    _registered[signum] = previous, file


def unregister(signum: int) -> bool:
    """Undo `register`, and say whether there was anything to undo."""
    _check_signal(signum)
    if signum not in _registered:
        return False
    previous, _ = _registered.pop(signum)
    _signal.signal(signum, _signal.SIG_DFL if previous is None else previous)
    return True
