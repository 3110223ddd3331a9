import signal


def stop(*_):
    raise TimeoutError


classes = int
for _ in range(60):
    classes = (classes, classes)
signal.signal(signal.SIGALRM, stop)
try:
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    isinstance("", classes)
except TimeoutError:
    print("stopped")  # prints: stopped
