# Connections are neither lost nor left open, and signals reach only a living child.
import asyncio
import os
import socket
import subprocess
import sys
import tempfile
from unittest import mock


async def empty_chunks_are_written():
    ours, theirs = socket.socketpair()
    _, writer = await asyncio.open_connection(sock=ours)
    writer.writelines([b""])
    writer.writelines([b"data", b""])
    writer.close()
    await writer.wait_closed()
    with theirs:
        assert theirs.recv(10) == b"data"


async def a_cancelled_accept_takes_no_connection():
    loop = asyncio.get_running_loop()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        accepting = asyncio.create_task(loop.sock_accept(listener))
        await asyncio.sleep(0)
        with socket.create_connection(listener.getsockname()):
            loop.call_soon(accepting.cancel)
            await asyncio.wait([accepting])
            listener.accept()[0].close()


async def a_connection_is_lost_once():
    loop, (ours, theirs), losses = asyncio.get_running_loop(), socket.socketpair(), []
    protocol = mock.Mock(asyncio.Protocol)
    transport, _ = await loop.create_connection(lambda: protocol, sock=ours)
    protocol.resume_writing, protocol.connection_lost = transport.close, losses.append
    transport.set_write_buffer_limits(0)
    transport.write(bytes(1 << 20))
    theirs.setblocking(False)
    with theirs:
        while await loop.sock_recv(theirs, 1 << 20):
            pass
    await asyncio.sleep(0)
    assert losses == [None]


async def a_reader_follows_its_transport():
    reader, secured = asyncio.StreamReader(limit=1), mock.Mock()
    protocol = asyncio.StreamReaderProtocol(reader)
    protocol.connection_made(mock.Mock())
    protocol._replace_transport(secured)
    protocol.data_received(b"too much")
    secured.pause_reading.assert_called_once()


async def a_failed_callback_closes_its_client():
    async with await asyncio.start_server(lambda *_: 1 / 0, "127.0.0.1", 0) as server:
        reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
        assert await reader.read() == b""
        writer.close()
    assert isinstance(errors.pop()["exception"], ZeroDivisionError)


async def an_idle_client_does_not_hold_a_server():
    clients = asyncio.Queue()
    server = await asyncio.start_server(lambda _, writer: clients.put_nowait(writer), "127.0.0.1", 0)
    serving = asyncio.create_task(server.serve_forever())
    with socket.create_connection(server.sockets[0].getsockname()):
        client = await clients.get()
        serving.cancel()
        await asyncio.wait([serving])
    assert client.is_closing()


async def a_child_ends_before_its_pipes():
    held, release = os.pipe()
    child = await asyncio.create_subprocess_shell("exec 3<&0; cat <&3 &", stdin=held, stdout=subprocess.PIPE)
    assert await child.wait() == 0
    with mock.patch("os.kill") as kill:
        child.kill()
    kill.assert_not_called()
    os.close(release)
    os.close(held)
    assert await child.stdout.read() == b""


async def run(test):
    asyncio.get_running_loop().set_exception_handler(lambda _, context: errors.append(context))
    await asyncio.wait_for(test(), 30)


errors = []
for test in (
    empty_chunks_are_written,
    a_cancelled_accept_takes_no_connection,
    a_connection_is_lost_once,
    a_reader_follows_its_transport,
    a_failed_callback_closes_its_client,
    an_idle_client_does_not_hold_a_server,
    a_child_ends_before_its_pipes,
):
    asyncio.run(run(test))
with mock.patch("asyncio.unix_events.can_use_pidfd", lambda: False):
    asyncio.run(run(a_child_ends_before_its_pipes))
assert not errors, errors

with tempfile.NamedTemporaryFile("w") as startup:
    print("print('started up')", file=startup, flush=True)
    environment = os.environ | {"PYTHONSTARTUP": startup.name}
    prompt = subprocess.run([sys.executable, "-E", "-m", "asyncio"], env=environment, input=b"", capture_output=True)
    assert b"asyncio REPL" in prompt.stderr and b"started up" not in prompt.stdout
