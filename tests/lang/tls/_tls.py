"""Contexts with the test certificates, and connections between them."""

import contextlib
import pathlib
import socket
import ssl
import tempfile
import threading

FOLDER = pathlib.Path(__file__).parent / "_certificates"
VERSIONS = ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3


def text(*names):
    return "".join((FOLDER / (name if "." in name else name + ".pem")).read_text() for name in names)


@contextlib.contextmanager
def file_with(content):
    with tempfile.NamedTemporaryFile() as file:
        file.write(content if isinstance(content, bytes) else content.encode())
        file.flush()
        yield file.name


def context(protocol, chain, trust, key, attributes):
    made = ssl.SSLContext(protocol)
    if chain:
        with file_with(text(*chain.split())) as path:
            made.load_cert_chain(path, FOLDER / key)
    if trust:
        with file_with(text(*trust.split())) as path:
            made.load_verify_locations(path)
    for name, value in attributes.items():
        setattr(made, name, value)
    return made


def client_context(trust="root", chain="", key="leaf.key", **attributes):
    return context(ssl.PROTOCOL_TLS_CLIENT, chain, trust, key, attributes)


def server_context(chain="good", trust="", key="leaf.key", **attributes):
    return context(ssl.PROTOCOL_TLS_SERVER, chain, trust, key, attributes)


def in_memory(client, server, host="localhost", session=None):
    """Both ends after a handshake, and after the client has read any tickets."""
    to_client, to_server = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = client.wrap_bio(to_client, to_server, server_hostname=host, session=session)
    server = server.wrap_bio(to_server, to_client, server_side=True)
    for end in (client, server) * 4:
        with contextlib.suppress(ssl.SSLWantReadError):
            end.do_handshake()
    server.write(b"hello")
    assert client.read() == b"hello"
    return client, server


@contextlib.contextmanager
def over_sockets(**attributes):
    first, second = socket.socketpair()
    with (
        client_context(**attributes).wrap_socket(
            first, server_hostname="localhost", do_handshake_on_connect=False
        ) as client,
        server_context().wrap_socket(second, server_side=True, do_handshake_on_connect=False) as server,
    ):
        with alongside(server.do_handshake):
            client.do_handshake()
        yield client, server


@contextlib.contextmanager
def alongside(function, *arguments):
    """Runs a function on another thread. The list that it gives has the result after the block."""
    results = []
    thread = threading.Thread(target=lambda: results.append(function(*arguments)), daemon=True)
    thread.start()
    yield results
    thread.join()
    assert results


def receive(end, size):
    received = bytearray()
    while len(received) < size and (part := end.recv(size - len(received))):
        received += part
    return received


def raised(kind, function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except kind as error:
        return error
    raise AssertionError(f"no {kind}")
