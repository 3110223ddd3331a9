"""The main thread waits for what only its alarm's handler gives, which is no deadlock."""

import signal
import threading

rung = threading.Event()
signal.signal(signal.SIGALRM, lambda *_: rung.set())
signal.alarm(600)
waiter = threading.Thread(target=rung.wait)
waiter.start()
waiter.join()
