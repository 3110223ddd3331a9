"""Work that is mostly system calls: system.py NAME SIZE. Prints the seconds."""

import resource
import socket
import subprocess
import sys
import threading
import time

ROUND_TRIPS = 100
MESSAGE = bytes(64)


def echo(connections: int) -> float:
    """A server with a thread for each connection, and as many client threads, in two descriptors each and 100 more."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (2 * connections + 100, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    listener = socket.create_server(("127.0.0.1", 0), backlog=connections)
    all_connected = threading.Barrier(connections + 1)
    finished: list[None] = []

    def serve(connection: socket.socket) -> None:
        with connection:
            while data := connection.recv(4096):
                connection.sendall(data)

    def ask(connection: socket.socket) -> None:
        with connection:
            all_connected.wait()
            for _ in range(ROUND_TRIPS):
                connection.sendall(MESSAGE)
                if connection.recv(len(MESSAGE), socket.MSG_WAITALL) != MESSAGE:
                    return
            finished.append(None)

    threads = []
    for _ in range(connections):
        threads.append(threading.Thread(target=ask, args=[socket.create_connection(listener.getsockname())]))
        threads.append(threading.Thread(target=serve, args=[listener.accept()[0]]))
    for thread in threads:
        thread.start()
    began = time.perf_counter()
    all_connected.wait()
    for thread in threads:
        thread.join()
    if len(finished) != connections:
        sys.exit("a client did not get its messages back")
    return time.perf_counter() - began


def spawn(megabytes: int) -> float:
    """Running `true` beside a heap of this size."""
    heap = bytearray(b"x") * (megabytes << 20)
    began = time.perf_counter()
    for _ in range(100):
        subprocess.run(["true"], check=True)
    elapsed = time.perf_counter() - began
    del heap
    return elapsed


if __name__ == "__main__":
    print({"echo": echo, "spawn": spawn}[sys.argv[1]](int(sys.argv[2])))
