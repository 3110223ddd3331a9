"""Timeouts that only guard against a hang do not expire while a thread can run."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor

ready, replies, errors = threading.Event(), queue.Queue(), []


def reply():
    try:
        if not ready.wait(30):
            raise TimeoutError
        replies.put(1)
    except Exception as error:
        errors.append(error)


thread = threading.Thread(target=reply)
thread.start()
ready.set()
assert replies.get(timeout=5) == 1
thread.join(3600)
assert not thread.is_alive() and not errors
with ThreadPoolExecutor(1) as pool:
    assert pool.submit(int).result(60) == 0
