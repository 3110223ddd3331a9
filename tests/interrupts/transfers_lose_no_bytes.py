"""A call that has moved some bytes when it is interrupted reports them, and a masked interrupt does not shorten it."""

import os
import random
import signal
import socket
import threading

from _support import Stop, Worker, wait_until

import pyweft

DATA = random.Random(1).randbytes(3 << 20)


def ends():
    """Pairs of a function that writes and one that reads."""
    source, sink = os.pipe()
    yield (lambda data: os.write(sink, data)), (lambda size: os.read(source, size))
    yield open(sink, "wb", buffering=0).write, open(source, "rb", buffering=0).read
    near, far = socket.socketpair()
    yield near.send, far.recv
    yield (lambda data: near.sendmsg([data])), (lambda size: far.recv(size, socket.MSG_WAITALL))
    near.close(), far.close()


def read_all(read, into):
    while len(into) < len(DATA):
        into += read(min(50_000, len(DATA) - len(into)))


for write, read in ends():
    # Each call is interrupted while it blocks, on both sides.
    sent, received = [0], bytearray()

    def send_rest():
        while sent[0] < len(DATA):
            sent[0] += write(DATA[sent[0] :])

    def receive_rest():
        read_all(read, received)

    workers = {send_rest: Worker(send_rest).blocked()}
    while len(received) < len(DATA):
        for worker in workers.values():
            pyweft.interrupt(worker, Stop)
        assert all(isinstance(worker.outcome(), Stop | None) for worker in workers.values())
        workers = {work: Worker(work) for work in (send_rest, receive_rest)}
    assert all(worker.outcome() is None for worker in workers.values())
    assert received == DATA and sent == [len(DATA)]

    # Under a shield the write is woken many times, and is still whole.
    counts, received = [], bytearray()

    def send_shielded():
        with pyweft.shield():
            counts.append(write(DATA))

    writer = Worker(send_shielded).blocked()

    def read_and_interrupt(size):
        pyweft.interrupt(writer, Stop)
        return read(size)

    read_all(read_and_interrupt, received)
    writer.outcome()
    assert received == DATA and counts == [len(DATA)]

# MSG_WAITALL gives what it has, and the interrupt comes afterwards.
near, far = socket.socketpair()
near.send(b"ab")
got = []
reader = Worker(lambda: (got.append(far.recv(4, socket.MSG_WAITALL)), threading.Event().wait()))
wait_until(lambda: reader.info().waiting_for)
pyweft.interrupt(reader, Stop)
assert isinstance(reader.outcome(), Stop) and got == [b"ab"]

# A buffered read to the end keeps what it had.
source, sink = os.pipe()
near, far = socket.socketpair()
for stream, end in (open(source, "rb"), open(sink, "wb", buffering=0)), (far.makefile("rb"), open(near.detach(), "wb", buffering=0)):
    end.write(b"first ")
    try:
        with pyweft.timeout(0.05):
            stream.read()
    except TimeoutError:
        end.write(b"second")
    end.close()
    assert stream.read() == b"first second"


# A buffer over a socket sends no byte twice after a signal's handler has raised.
def ring(*_):
    raise Stop


near, far = socket.socketpair()
stream, received = near.makefile("wb", buffering=2 * len(DATA)), bytearray()
stream.write(DATA)
signal.signal(signal.SIGALRM, ring)
try:
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    stream.flush()
except Stop:
    reader = Worker(lambda: read_all(far.recv, received))
    stream.flush()
assert reader.outcome() is None and received == DATA
