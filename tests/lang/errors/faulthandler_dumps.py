import faulthandler
import os
import subprocess
import sys


def waiting(descriptor):
    return os.read(descriptor, 10000).decode()


reader, writer = os.pipe()
faulthandler.dump_traceback(writer, all_threads=False)
print(waiting(reader).splitlines()[0])  # prints: Stack (most recent call first):

faulthandler.dump_traceback_later(0.05, file=writer)
text = waiting(reader)
faulthandler.cancel_dump_traceback_later()
print(text.splitlines()[0])  # prints: Timeout (0:00:00.050000)!

crash = "import faulthandler, os\nfaulthandler.enable()\ndef doomed(): os.abort()\ndoomed()"
done = subprocess.run(
    ["sh", "-c", 'ulimit -c 0; exec "$@"', "sh", sys.executable, "-c", crash], capture_output=True, text=True
)
print(done.returncode, done.stderr.splitlines()[0])  # prints: -6 Fatal Python error: Aborted
assert "line 3 in doomed" in done.stderr, done.stderr
