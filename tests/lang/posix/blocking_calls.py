# Reads, locks and waits behave as the kernel's do, and the runtime keeps no descriptor of its own.
import errno
import fcntl
import os
import signal
import subprocess
import sys
import tempfile
import termios
import time
import tty

folder = tempfile.TemporaryDirectory()
os.chdir(folder.name)

os.mkfifo("pipe")
end = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
os.set_blocking(end, True)
print(os.read(end, 1), open(end, "rb").read())  # prints: b'' b''

controller, terminal = os.openpty()
tty.setraw(terminal)
for tenths in 0, 1:
    settings = termios.tcgetattr(terminal)
    settings[6][termios.VMIN], settings[6][termios.VTIME] = 0, tenths
    termios.tcsetattr(terminal, termios.TCSANOW, settings)
    print(os.read(terminal, 10), open(terminal, "rb", buffering=0, closefd=False).read(10))
# prints: b'' b''
# prints: b'' b''

with open("large", "w+b", buffering=0) as file:
    file.truncate(80 << 20)
    print(file.readinto(bytearray(80 << 20)) >> 20, len(os.pread(file.fileno(), 80 << 20, 0)) >> 20)  # prints: 80 80

# Of two processes that wait for each other's locks, one is told.
CROSSING = """
import errno, fcntl, sys
file = open("locked", "r+b")
fcntl.lockf(file, fcntl.LOCK_EX, 1, 1)
print(flush=True)
try:
    fcntl.lockf(file, fcntl.LOCK_EX, 1, 0)
except OSError as error:
    sys.exit(error.errno)
"""
with open("locked", "wb") as file:
    fcntl.lockf(file, fcntl.LOCK_EX, 1, 0)
    with subprocess.Popen([sys.executable, "-c", CROSSING], stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        ours = 0
        try:
            fcntl.lockf(file, fcntl.LOCK_EX, 1, 1)
        except OSError as error:
            ours = error.errno
        fcntl.lockf(file, fcntl.LOCK_UN)
    print(sorted([ours, child.returncode]) == [0, errno.EDEADLK])  # prints: True

    # Closing any descriptor of the file would give the lock up.
    fcntl.lockf(file, fcntl.LOCK_EX)
    os.truncate("locked", 0), os.pathconf("locked", "PC_NAME_MAX")
    TAKE = "import fcntl; fcntl.lockf(open('locked', 'a'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
    print(subprocess.run([sys.executable, "-c", TAKE], stderr=subprocess.DEVNULL).returncode)  # prints: 1

with open("source", "w+b", buffering=0) as source, open("copy", "w+b", buffering=0) as copy:
    print(os.pwritev(source.fileno(), [b"01234", b"56789"], 0))  # prints: 10
    print(os.sendfile(copy.fileno(), source.fileno(), 6, 100), source.tell())  # prints: 4 0
    reader, writer = os.pipe()
    print(os.splice(source.fileno(), writer, 3), os.splice(reader, copy.fileno(), 3))  # prints: 3 3
    parts = [bytearray(2), bytearray(9)]
    print(os.preadv(copy.fileno(), parts, 1), bytes(parts[0]), bytes(parts[1][:4]))  # prints: 6 b'78' b'9012'

timer = os.timerfd_create(time.CLOCK_MONOTONIC)
print(os.timerfd_settime(timer, initial=0.01), os.read(timer, 8)[0], os.timerfd_gettime_ns(timer))
# prints: (0.0, 0.0) 1 (0, 0)
print("/bin" in os.confstr("CS_PATH"), os.register_at_fork(after_in_child=print))  # prints: True None

# As a daemon does.
signal.signal(signal.SIGUSR1, lambda *_: None)
os.closerange(3, 2**31 - 1)
files = [open(f"file{number}", "wb") for number in range(600)]
os.kill(os.getpid(), signal.SIGUSR1)
print(subprocess.run(["sleep", "0.01"]).returncode, {os.path.getsize(file.name) for file in files})  # prints: 0 {0}
