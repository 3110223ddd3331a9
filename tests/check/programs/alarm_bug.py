"""An alarm that goes off over and over does not free a thread that waits for its own lock."""

import signal
import threading

signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 600, 600)
lock = threading.Lock()
with lock, lock:
    pass
