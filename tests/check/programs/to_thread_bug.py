"""Bug: two calls of `to_thread` lose an update."""

import asyncio

count = 0


def add():
    global count
    count += 1


async def main():
    await asyncio.gather(asyncio.to_thread(add), asyncio.to_thread(add))
    assert count == 2


asyncio.run(main())
