"""An event loop that has sockets to watch waits for them too, and its sleeps still take no time."""

import asyncio
import socket


async def send_later(sender):
    await asyncio.sleep(3600)
    sender.send(b"x")


async def main():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.setblocking(False)
        return await asyncio.gather(asyncio.get_running_loop().sock_recv(ours, 1), send_later(theirs))


assert asyncio.run(main()) == [b"x", None]
