"""Bug: a task checks, sleeps and acts, which goes wrong only if it oversleeps."""

import asyncio

cache = {"key": 1}


async def read():
    if "key" in cache:
        await asyncio.sleep(0.01)
        return cache["key"]


async def evict():
    await asyncio.sleep(0.02)
    cache.clear()


async def main():
    await asyncio.gather(read(), evict())


asyncio.run(main())
