"""What the programs in this folder share."""

import threading
import time

import pyweft

PATIENCE = 30


class Stop(BaseException):
    """The injected exception."""


class Worker(threading.Thread):
    """Runs `work` at once, and keeps the exception that ended it."""

    def __init__(self, work):
        super().__init__(daemon=True, name=getattr(work, "__name__", "worker"))
        self.work, self.raised, self.is_working = work, None, False
        self.start()
        wait_until(lambda: self.is_working)

    def run(self):
        try:
            self.is_working = True
            self.work()
        except BaseException as error:
            self.raised = error

    def info(self):
        return next(info for info in pyweft.threads() if info.ident == self.ident)

    def blocked(self):
        wait_until(lambda: self.info().waiting_for)
        return self

    def outcome(self):
        self.join(PATIENCE)
        assert not self.is_alive(), pyweft.format_threads()
        return self.raised


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, pyweft.format_threads()
        time.sleep(1e-4)


def spin():
    while True:
        pass


def post(exception=Stop):
    """Leave an interrupt pending on this thread, for its next delivery point."""
    with pyweft.shield():
        pyweft.interrupt(threading.get_ident(), exception)


def delivery_point():
    pass
