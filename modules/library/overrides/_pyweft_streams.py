"""Makes a compressed file safe to interrupt. It is written in steps, each of which is done whole or spoils the file loudly."""

import _thread
import functools

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Buffer, Callable
    from typing import Any, NoReturn

# An interrupt waits for one step.
_STEP = 1 << 16


class LostCompressor:
    """Stands in for a compressor whose output did not reach its file."""

    last_mode = None

    def compress(self, *_: object) -> NoReturn:
        raise OSError("the compressed file is incomplete, because a write to it was stopped")

    flush = compress


def _run_step(method: Callable[..., Any], compressor: str, file: object, *args: Any, **kwargs: Any) -> Any:
    try:
        return method(file, *args, **kwargs)
    except BaseException as error:
        is_stop = isinstance(error, MemoryError | KeyboardInterrupt) or _thread._is_interrupt(error)  # type: ignore[attr-defined]
        if is_stop:
            setattr(file, compressor, LostCompressor())
        raise


def as_one_step(method: Callable[..., Any], compressor: str) -> Callable[..., Any]:
    """Wraps a method of a file whose attribute named `compressor` holds its compressor."""
    return functools.wraps(method)(lambda self, *args, **kwargs: _run_step(method, compressor, self, *args, **kwargs))


def first_step(write: Callable[..., int], compressor: str) -> Callable[..., int]:
    """Wraps the `write` beneath a buffer, which offers the rest again."""
    return functools.wraps(write)(lambda self, data: _run_step(write, compressor, self, data[:_STEP]))


def in_steps(write: Callable[..., int], compressor: str) -> Callable[..., int]:
    """Wraps a `write` that takes all of its data."""

    @functools.wraps(write)
    def write_in_steps(self: object, data: Buffer) -> int:
        with memoryview(data) as view:
            if view.nbytes <= _STEP or not view.c_contiguous:
                return _run_step(write, compressor, self, data)
            with view.cast("B") as flat:
                for start in range(0, len(flat), _STEP):
                    _run_step(write, compressor, self, bytes(flat[start : start + _STEP]))
            return view.nbytes

    return write_in_steps
