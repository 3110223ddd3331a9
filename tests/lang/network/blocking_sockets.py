# A socket's calls block, and give up, exactly as the kernel's do.
import os
import resource
import socket
import struct
import tempfile
import threading


def connected():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return socket.create_connection(listener.getsockname()), listener.accept()[0]


def outcome(call, *args):
    try:
        return call(*args)
    except OSError as error:
        return type(error).__name__


SIZE = 20_000_000
for send in socket.socket.send, lambda end, data: end.sendmsg([data[:5], data[5:]]):
    near, far = connected()
    got = []
    reader = threading.Thread(target=lambda: got.append(len(far.recv(SIZE, socket.MSG_WAITALL))))
    reader.start()
    count = send(near, bytes(SIZE))
    reader.join()
    print(count, got)
    near.close(), far.close()
# prints: 20000000 [20000000]
# prints: 20000000 [20000000]

BRIEF = struct.pack("ll", 0, 20_000)
near, far = socket.socketpair()
near.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, BRIEF)
near.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, BRIEF)
print(outcome(near.recv, 1), outcome(near.recvmsg, 1), outcome(os.read, near.fileno(), 1))
# prints: BlockingIOError BlockingIOError BlockingIOError
print(0 < near.send(bytes(SIZE)) < SIZE, outcome(near.send, bytes(SIZE)))  # prints: True BlockingIOError
with socket.create_server(("127.0.0.1", 0)) as listener:
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, BRIEF)
    print(outcome(listener.accept))  # prints: BlockingIOError

# The timeout holds even if the descriptor has been made to block.
near, far = socket.socketpair()
near.settimeout(0.02)
os.set_blocking(near.fileno(), True)
print(outcome(near.recv, 1))  # prints: TimeoutError

near, far = connected()
near.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
near.send(b"ab")
threading.Timer(0.05, near.close).start()
print(far.recv(4, socket.MSG_WAITALL))  # prints: b'ab'

near, far = socket.socketpair(type=socket.SOCK_DGRAM)
near.send(bytes(100)), near.send(b"abc")
print(far.recv_into(bytearray(10), 10, socket.MSG_TRUNC), far.recvfrom_into(bytearray(1), 1, socket.MSG_TRUNC)[0])
# prints: 100 3

with tempfile.TemporaryDirectory() as folder:
    full, sender = (socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) for _ in range(2))
    full.bind(folder + "/full")
    sender.settimeout(0.05)
    while (result := outcome(sender.sendto, b"x", folder + "/full")) == 1:
        pass
    print(result)  # prints: TimeoutError

with tempfile.TemporaryFile() as file:
    file.write(b"0123456789")
    file.flush()
    near, far = connected()
    print(near.sendfile(file, 2, 5), far.recv(5, socket.MSG_WAITALL))  # prints: 5 b'23456'

with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_USERSOCK) as end:
    end.bind((0, 0))
    print(end.getsockname()[1])  # prints: 0

# A thread that waits needs no descriptor of its own.
pairs, echoed = [socket.socketpair() for _ in range(50)], []
spare = os.dup(0)
os.close(spare)
resource.setrlimit(resource.RLIMIT_NOFILE, (spare, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
threads = [threading.Thread(target=lambda end=end: echoed.append(end.recv(1))) for end, _ in pairs]
for thread in threads:
    thread.start()
for thread, (_, end) in zip(threads, pairs):
    end.send(b"x")
    thread.join()
print(len(echoed))  # prints: 50
