# What a program inherits, by each way of starting it.
import os
import resource
import signal
import subprocess
import sys
import tempfile

for number in signal.SIGINT, signal.SIGQUIT:
    signal.signal(number, signal.default_int_handler)


def status_of(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def error_of(call, *args, **options):
    try:
        call(*args, **options)
    except Exception as error:
        return type(error).__name__


with tempfile.TemporaryDirectory() as folder:
    actions = [(os.POSIX_SPAWN_OPEN, 1, folder + "/out", os.O_WRONLY | os.O_CREAT, 0o600), (os.POSIX_SPAWN_DUP2, 1, 2)]
    print(status_of(os.posix_spawn("/bin/sh", ["sh", "-c", "echo $WORD >&2; exit 4"], {"WORD": "hi"}, file_actions=actions)))
    # prints: 4
    print(open(folder + "/out").read().strip())  # prints: hi

    os.symlink("/bin/sh", folder + "/only-here")
    print(error_of(os.posix_spawnp, "only-here", ["sh"], None))  # prints: FileNotFoundError
    os.environ["PATH"] += ":" + folder
    print(status_of(os.posix_spawnp("only-here", ["sh", "-c", "exit 5"], None)))  # prints: 5

KILLS_ITSELF = [sys.executable, "-c", "import os; os.kill(os.getpid(), 15)"]
print(status_of(os.posix_spawn(sys.executable, KILLS_ITSELF, None, setsigmask=[signal.SIGTERM])))  # prints: 0
print(error_of(os.posix_spawn, "/bin/sh", ["sh"], {}, file_actions=[(99,)]))  # prints: TypeError

# The shell gets the keyboard's signals, and the caller does not until it has ended.
print(os.waitstatus_to_exitcode(os.system("kill -INT $PPID; kill -QUIT $PPID; exit 3")))  # prints: 3
print(os.waitstatus_to_exitcode(os.system("kill -INT $$")))  # prints: -2
try:
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    print("restored")  # prints: restored


def run_after(setup, program):
    command = ["sh", "-c", f'{setup}; exec "$@"', "sh", sys.executable, "-c", program]
    return subprocess.run(command).returncode


for name in "INT", "QUIT", "HUP":
    inherits = f"""import signal, subprocess
assert signal.getsignal(signal.SIG{name}) == signal.SIG_IGN
subprocess.run("kill -{name} $$", shell=True, check=True)"""
    print(run_after(f'trap "" {name}', inherits), end=" ")
print()  # prints: 0 0 0

for number, name in enumerate(["stdin", "stdout", "stderr"]):
    print(run_after(f"exec {number}>&-", f"import os, sys; assert sys.{name} is None and os.pipe()[0] == {number}"), end=" ")
print()  # prints: 0 0 0

# A fork would make every page of the heap read-only, so that the next write to it faults.
heap = bytearray(b"x") * (64 << 20)
pages = bytes(len(heap) // 4096)
faults = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_minflt
counts = []
for _ in range(5):
    subprocess.run(["true"], start_new_session=True, cwd="/")
    before = faults()
    heap[::4096] = pages
    counts.append(faults() - before)
print(min(counts) < 16)  # prints: True
