"""A thread that is blocked in the kernel can be stopped, whoever else shares its descriptor and whatever it blocks."""

import fcntl
import os
import signal
import socket
import struct
import subprocess
import tempfile
import time

from _support import Stop, Worker, delivery_point, post, wait_until

import pyweft

folder = tempfile.TemporaryDirectory()


def stops(work):
    worker = Worker(work).blocked()
    pyweft.interrupt(worker, Stop)
    assert isinstance(worker.outcome(), Stop), work


def forever(call):
    def work():
        while True:
            call()

    return work


# Threads that lose the race for one connection or one byte.
for _ in range(20):
    listener, (source, sink), won = socket.create_server(("127.0.0.1", 0)), os.pipe(), []
    waits = [lambda: won.append(listener.accept()[0].close()), lambda: won.append(os.read(source, 1))]
    workers = [Worker(forever(wait)).blocked() for wait in waits * 4]
    socket.create_connection(listener.getsockname()).close()
    os.write(sink, b"x")
    wait_until(lambda: len(won) == 2)
    assert all(pyweft.cancel(worker) for worker in workers)
    assert all(isinstance(worker.outcome(), pyweft.Cancelled) for worker in workers)
    listener.close(), os.close(source), os.close(sink)

os.mkfifo(fifo := f"{folder.name}/fifo")
stops(lambda: open(fifo))
stops(lambda: os.open(fifo, os.O_WRONLY))
stops(lambda: os.system("exec sleep 600"))
stops(signal.pause)
stops(lambda: signal.sigwait(signal.valid_signals()))
stops(lambda: os.eventfd_read(os.eventfd(0)))
stops(lambda: os.read(os.timerfd_create(time.CLOCK_MONOTONIC), 8))
stops(lambda: os.splice(os.pipe()[0], os.pipe()[1], 1))
stops(forever(lambda terminal=os.openpty()[1]: os.write(terminal, bytes(1 << 20))))

with open(f"{folder.name}/locked", "w") as holder, open(holder.name) as other:
    fcntl.flock(holder, fcntl.LOCK_EX)
    stops(lambda: fcntl.flock(other, fcntl.LOCK_EX))

with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
    stops(os.wait)
    stops(lambda: os.waitid(os.P_PID, child.pid, os.WEXITED))

for timeout in None, 600:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as full, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
        full.bind(f"{folder.name}/datagrams{timeout}")
        sender.settimeout(timeout)
        stops(forever(lambda: sender.sendto(b"x", full.getsockname())))

with socket.socket(socket.AF_UNIX) as busy:
    busy.bind(f"{folder.name}/busy")
    busy.listen(0)
    clients = []
    stops(forever(lambda: clients.append(socket.socket(socket.AF_UNIX)) or clients[-1].connect(busy.getsockname())))

# A close that lingers ends, and has closed the socket.
with socket.create_server(("127.0.0.1", 0)) as listener:
    lingering = socket.create_connection(listener.getsockname())
    lingering.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 600))
    lingering.send(bytes(64 << 20), socket.MSG_DONTWAIT)
    stops(lambda: (lingering.close(), time.sleep(600)))
    assert lingering.fileno() == -1

# Nothing that a program does to signals keeps its threads from being woken.
silent, _ = os.pipe()
caught = []
for number in range(signal.SIGRTMIN, signal.SIGRTMAX + 1):
    signal.signal(number, lambda number, _: caught.append(number))
    signal.siginterrupt(number, False)
stops(lambda: (signal.pthread_sigmask(signal.SIG_BLOCK, range(1, signal.NSIG)), os.read(silent, 1)))
assert not caught
for number in range(signal.SIGRTMIN, signal.SIGRTMAX + 1):
    signal.raise_signal(number)
    signal.signal(number, signal.SIG_IGN)
assert caught == list(range(signal.SIGRTMIN, signal.SIGRTMAX + 1))
stops(lambda: os.read(silent, 1))

# A call that need not block is no delivery point.
source, sink = os.pipe()
try:
    post()
    os.write(sink, b"x")
    echoed = os.read(source, 1)
    delivery_point()
except Stop:
    assert echoed == b"x"
else:
    raise AssertionError("the interrupt was lost")
