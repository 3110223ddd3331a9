# A signal handler's exception ends a read from an empty pipe and a write to a full one.
import os
import signal


def give_up(*_):
    raise TimeoutError


signal.signal(signal.SIGALRM, give_up)
reading, writing = os.pipe()
with open(reading, "rb") as source, open(writing, "wb", buffering=0) as sink:
    for wait in (source.readline, lambda: sink.writelines([b"x" * 1000] * 100_000)):
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        try:
            wait()
        except TimeoutError:
            print("ended")
# prints: ended
# prints: ended
