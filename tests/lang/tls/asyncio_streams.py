# asyncio over TLS, from the start of a connection and from its middle.
import asyncio
import ssl

from _tls import client_context, server_context

DATA = b"hello" * 100_000


async def shout(reader, writer):
    if not writer.get_extra_info("ssl_object"):
        await writer.start_tls(server_context())
    writer.write((await reader.readexactly(len(DATA))).upper())
    writer.close()
    await writer.wait_closed()


async def talk(reader, writer):
    writer.write(DATA)
    assert await reader.read() == DATA.upper()
    assert writer.get_extra_info("peercert")["subject"] == ((("commonName", "leaf"),),)
    writer.close()
    await writer.wait_closed()


async def main():
    async with await asyncio.start_server(shout, "127.0.0.1", 0, ssl=server_context()) as server:
        address = server.sockets[0].getsockname()
        await talk(*await asyncio.open_connection(*address, ssl=client_context()))
        try:
            await asyncio.open_connection(*address, ssl=True)
        except ssl.SSLCertVerificationError as error:
            print(error.verify_message)  # prints: unable to get local issuer certificate

    async with await asyncio.start_server(shout, "127.0.0.1", 0) as server:
        reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
        await writer.start_tls(client_context(), server_hostname="localhost")
        await talk(reader, writer)


asyncio.run(main())
