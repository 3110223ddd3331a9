# At exit threads are waited for, open files are flushed, and daemon threads do no harm.
import pathlib
import subprocess
import sys
import tempfile

PROGRAM = """
import atexit, sys, threading, time

def spin():
    while True:
        [{} for _ in range(100)]

class Last:
    def __del__(self):
        print("finalised")

last = Last()
file = open(sys.argv[1], "w")
file.write("kept")
atexit.register(print, "atexit")
threading.Thread(target=time.sleep, args=(1000,), daemon=True).start()
threading.Timer(0.05, print, ["waited"]).start()
"""
with tempfile.TemporaryDirectory() as folder:
    path = pathlib.Path(folder, "left open")
    done = subprocess.run([sys.executable, "-c", PROGRAM, path], capture_output=True, text=True, check=True)
    print(done.stdout.split(), path.read_text())  # prints: ['waited', 'atexit', 'finalised'] kept
    busy = PROGRAM + "threading.Thread(target=spin, daemon=True).start()"
    subprocess.run([sys.executable, "-c", busy, path], capture_output=True, check=True, timeout=60)
