# Datagrams, timeouts and readiness on sockets that this program makes.
import select
import socket

with socket.socket(type=socket.SOCK_DGRAM) as server, socket.socket(type=socket.SOCK_DGRAM) as client:
    server.bind(("127.0.0.1", 0))
    client.sendto(b"ping", server.getsockname())
    data, sender = server.recvfrom(10)
    print(data, sender == ("127.0.0.1", client.getsockname()[1]))  # prints: b'ping' True

left, right = socket.socketpair()
with left, right:
    left.settimeout(0.01)
    try:
        left.recv(1)
    except TimeoutError as error:
        print(error)  # prints: timed out
    assert select.select([left], [right], [], 0) == ([], [right], [])
    right.sendall(b"one\ntwo\n")
    with left.makefile() as lines:
        print(repr(lines.readline()))  # prints: 'one\n'
