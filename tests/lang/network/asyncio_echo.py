# A client and a server talk over the loopback interface.
import asyncio


async def shout(reader, writer):
    writer.write((await reader.read()).upper())
    await writer.drain()
    writer.close()


async def main():
    async with await asyncio.start_server(shout, "127.0.0.1", 0) as server:
        reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
        writer.write(b"hello" * 200_000)
        writer.write_eof()
        assert await reader.read() == b"HELLO" * 200_000
        writer.close()


asyncio.run(main())
