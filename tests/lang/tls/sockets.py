# Blocking, timed and non-blocking sockets, with a reader and a writer at once.
import os
import select
import socket
import ssl

from _tls import VERSIONS, alongside, over_sockets, raised, receive

DATA = os.urandom(1 << 20)


def echo(end):
    while part := end.recv(65536):
        end.sendall(part)
    return end.unwrap()


for version in VERSIONS:
    with over_sockets(maximum_version=version) as (client, server):
        # This fills both directions, so it would deadlock if the read excluded the write.
        with alongside(echo, server):
            with alongside(receive, client, len(DATA)) as received:
                assert client.send(DATA) == len(DATA)
            client.unwrap().send(b"plain")
        assert received == [DATA] and server.recv(5) == b"plain"

# What has not been asked for stays where `select` sees it.
with over_sockets() as (client, server):
    server.send(b"one")
    server.send(b"two")
    assert (client.recv(1), client.pending(), client.recv(100)) == (b"o", 2, b"ne")
    assert select.select([client], [], [], 0)[0] and client.recv(100) == b"two"
    client.settimeout(0.01)
    assert "timed out" in str(raised(TimeoutError, client.recv, 1))
    client.setblocking(False)
    raised(ssl.SSLWantReadError, client.recv, 1)

    # A write that could not finish goes on when it is repeated, and sends nothing twice.
    for _ in range(3):
        raised(ssl.SSLWantWriteError, client.send, DATA)
    client.settimeout(0.01)
    raised(TimeoutError, client.send, DATA)
    client.settimeout(None)
    with alongside(receive, server, len(DATA) + 3) as received:
        assert client.send(DATA) == len(DATA)
        client.send(b"end")
    assert received == [DATA + b"end"]

    # An end without a `close_notify` is an error, unless the program says otherwise.
    server.close()
    assert client.recv(1) == b""
with over_sockets() as (client, server):
    client.suppress_ragged_eofs = False
    server.close()
    raised(ssl.SSLEOFError, client.recv, 1)

# A record that was changed on its way ends the connection.
with over_sockets() as (client, server):
    socket.socket.send(server, b"\x17\x03\x03\x00\x20" + bytes(32))
    assert raised(ssl.SSLError, client.recv, 1).reason == "DECRYPTION_FAILED_OR_BAD_RECORD_MAC"
    assert raised(ssl.SSLError, server.recv, 1).reason == "SSLV3_ALERT_BAD_RECORD_MAC"
