"""A guard does expire when nothing else can happen, even beside a loop that waits."""

import threading
import time

stop = False


def poll():
    while not stop:
        time.sleep(0.25)


thread = threading.Thread(target=poll)
thread.start()
assert not threading.Event().wait(1)
thread.join(1)
assert thread.is_alive()
stop = True
