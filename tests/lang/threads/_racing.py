"""What the programs in this folder share."""

import contextlib
import threading


@contextlib.contextmanager
def beside(action):
    """Repeats `action` on another thread while the block runs, and raises what it raised."""
    is_over, errors, has_begun = [False], [], threading.Event()

    def repeat():
        has_begun.set()
        try:
            while not is_over[0]:
                action()
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=repeat)
    thread.start()
    has_begun.wait()
    try:
        yield
    finally:
        is_over[0] = True
        thread.join()
    if errors:
        raise errors[0]


def compute():
    sum(range(100))


def race(times, ours, theirs):
    with beside(theirs):
        for _ in range(times):
            ours()


def on_a_thread(action):
    thread = threading.Thread(target=action)
    thread.start()
    thread.join()
