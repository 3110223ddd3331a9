"""Runs the jobs of pools and event loops for the host's call that submitted them, and keeps their workers alive."""

import _thread
import functools

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Coroutine
    from typing import Any

current_call: Callable[[], Any] = _thread._current_call  # type: ignore[attr-defined]
drop_interrupts: Callable[[], None] = _thread._drop_interrupts  # type: ignore[attr-defined]
end_interrupt: Callable[[object], bool] = _thread._end_interrupt  # type: ignore[attr-defined]
is_interrupt: Callable[[object], bool] = _thread._is_interrupt  # type: ignore[attr-defined]
outside_call: Callable[[Callable[[], object]], object] = _thread._outside_call  # type: ignore[attr-defined]


def run_job(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """The library's mask ends at this frame, so that a job can be interrupted even if it is library code."""
    return function(*args, **kwargs)


def run_for(call: Any, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Runs a job for `call`, which may be `None`."""
    return run_job(function, args, kwargs) if call is None else call.run(run_job, function, args, kwargs)


def binding_jobs(submit: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a pool's method, so that the job that it is given runs for the current call."""

    @functools.wraps(submit)
    def submit_bound(self: object, func: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        call = current_call()
        job = func if call is None else lambda *given, **named: run_for(call, func, given, named)
        return submit(self, job, *args, **kwargs)

    return submit_bound


def wait_for_job(get: Callable[[], Any]) -> Any:
    """A worker's wait. An interrupt finds no job to stop there, so only a cancellation ends it."""
    while True:
        drop_interrupts()
        try:
            return get()
        except BaseException as error:
            if not is_interrupt(error):
                raise


def run_callback(call: Any, callback: Callable[..., object], *args: object) -> None:
    """Runs a callback for `call`. Stopping that call ends the callback, and its caller goes on."""
    try:
        call.run(callback, *args)
    except BaseException as error:
        if isinstance(error, Exception | KeyboardInterrupt) or not (call.is_stopped() and end_interrupt(error)):
            raise


def bind_callback(callback: Callable[..., object]) -> Callable[..., object]:
    """Makes `callback` run for the current call, on whichever thread calls it."""
    call = current_call()
    return callback if call is None else functools.partial(run_callback, call, callback)


def run_coroutine(coroutine: Coroutine[Any, Any, Any]) -> Any:
    """Runs the host's call of an `async def` function, which may be a callback inside another."""
    import asyncio

    outer = asyncio._get_running_loop()
    asyncio._set_running_loop(None)
    try:
        return asyncio.run(coroutine, loop_factory=asyncio.new_event_loop if outer else None)
    finally:
        asyncio._set_running_loop(outer)
