# Every wait can be interrupted without losing data, and the writes of several threads do not mix.
import contextlib
import os
import socket
import ssl
import sys

import pyweft
from _tls import alongside, client_context, in_memory, over_sockets, raised, receive, server_context


def interrupted(function, *arguments):
    with pyweft.timeout(0.05):
        function(*arguments)


first, second = socket.socketpair()
with (
    client_context().wrap_socket(first, server_hostname="localhost", do_handshake_on_connect=False) as client,
    server_context().wrap_socket(second, server_side=True, do_handshake_on_connect=False) as server,
):
    raised(TimeoutError, interrupted, client.do_handshake)
    # A reader and a writer both need the handshake.
    with alongside(client.recv, 4) as reply, alongside(client.send, b"ping"):
        server.send(server.recv(4))
    assert reply == [b"ping"]

with over_sockets() as (client, server):
    data = os.urandom(1 << 20)
    raised(TimeoutError, interrupted, client.recv, 1)
    raised(TimeoutError, interrupted, client.send, data)
    assert raised(ssl.SSLError, client.send, bytes(len(data))).reason == "BAD_WRITE_RETRY"
    with alongside(receive, server, len(data)) as received:
        client.send(data)
    assert received == [data]

    raised(TimeoutError, interrupted, client.unwrap)
    socket.socket.send(server, b"\x17\x03\x03\x00\x20" + bytes(32))
    raised(ssl.SSLError, client.unwrap)

with over_sockets() as (client, server):
    size = 300_000
    with contextlib.ExitStack() as writers:
        for letter in b"abcd":
            writers.enter_context(alongside(client.send, bytes([letter]) * size))
        assert sorted(bytes(set(receive(server, size))) for _ in range(4)) == [b"a", b"b", b"c", b"d"]

# A callback that uses its own connection gets an error, and the handshake fails.
errors = []
sys.unraisablehook = lambda report: errors.append(report.exc_type)
raised(ssl.SSLError, in_memory, client_context(), server_context(sni_callback=lambda end, *_: end.read()))
assert errors == [RuntimeError]
