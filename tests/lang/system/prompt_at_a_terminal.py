# The line editor runs what is typed, survives an error, keeps its history and leaves at Ctrl-D.
import os
import pathlib
import subprocess
import sys
import tempfile

keyboard, terminal = os.openpty()


def wait_for(text):
    shown = b""
    while text not in shown:
        shown += os.read(keyboard, 1)
        assert len(shown) < 20_000, shown[-500:]


with tempfile.TemporaryDirectory() as folder:
    history = pathlib.Path(folder, "history")
    environment = {"TERM": "xterm", "NO_COLOR": "1", "PYTHON_HISTORY": str(history)}
    child = subprocess.Popen([sys.executable, "-Bq"], stdin=terminal, stdout=terminal, stderr=terminal, env=environment)
    os.close(terminal)
    try:
        for typed, answer in (b"1 / 0\r", b"ZeroDivisionError"), (b"1111 * 7\r", b"7777"), (b"\x04", b""):
            wait_for(b">>> ")
            os.write(keyboard, typed)
            wait_for(answer)
        print(child.wait(), history.read_text().splitlines())  # prints: 0 ['1 / 0', '1111 * 7']
    finally:
        child.kill()
