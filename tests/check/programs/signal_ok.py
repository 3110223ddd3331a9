"""A signal that a thread sends runs its handler."""

import os
import signal
import threading

got = threading.Event()
signal.signal(signal.SIGUSR1, lambda *_: got.set())
threading.Thread(target=os.kill, args=[os.getpid(), signal.SIGUSR1]).start()
got.wait()
