import io
import signal


def stop(*_):
    raise TimeoutError


def outcome(walk, *arguments):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        return walk(*arguments)
    except TimeoutError:
        return "stopped"


classes, stream = int, io.BytesIO()
for _ in range(60):
    classes, stream = (classes, classes), io.BufferedRWPair(stream, stream)
signal.signal(signal.SIGALRM, stop)
print(outcome(isinstance, "", classes), outcome(stream.isatty))  # prints: stopped stopped
