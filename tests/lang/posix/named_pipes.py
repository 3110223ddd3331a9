# Opening a named pipe waits for the other end, even a silent one, and an interrupt ends the wait.
import _thread
import os
import signal
import tempfile
import threading


def write_when_told():
    with open(path, "wb") as pipe:
        opened.wait()
        pipe.write(b"hello")


with tempfile.TemporaryDirectory() as folder:
    path, opened = os.path.join(folder, "pipe"), threading.Event()
    os.mkfifo(path)
    writer = threading.Timer(0.05, write_when_told)
    writer.start()
    with open(path, "rb") as pipe:
        opened.set()
        assert os.get_blocking(pipe.fileno())
        print(pipe.read())  # prints: b'hello'
    writer.join()

    signal.signal(signal.SIGUSR1, signal.default_int_handler)
    for flags in (os.O_RDONLY, os.O_WRONLY):
        try:
            threading.Timer(0.05, signal.pthread_kill, (_thread.get_ident(), signal.SIGUSR1)).start()
            os.open(path, flags)
        except KeyboardInterrupt:
            pass
        else:
            raise AssertionError("it did not wait")
