"""Thread-local attributes, signal handlers and exit functions."""

import atexit
import signal
import threading
import time


class Noisy:
    def __del__(self):
        events.append("dropped")


class Counter(threading.local):
    def __init__(self, start):
        self.count = start


def work():
    counter.count += 1
    counter.noisy = Noisy()
    events.append(counter.count)


events, counter = [], Counter(10)
thread = threading.Thread(target=work)
thread.start()
thread.join()
print(events, vars(counter))  # prints: [11, 'dropped'] {'count': 10}

signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.01)
try:
    time.sleep(3600)
except KeyboardInterrupt:
    print("woken")  # prints: woken

threading.Timer(0.05, print, ["thread"]).start()  # prints: thread
atexit.register(print, "exit")  # prints: exit
