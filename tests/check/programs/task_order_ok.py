"""Tasks that hold a lock across their sleeps can wake in any order, and a timeout still cuts a sleep short."""

import asyncio

count = 0


async def add(lock, delay):
    global count
    await asyncio.sleep(delay)
    async with lock:
        seen = count
        await asyncio.sleep(delay)
        count = seen + 1


async def main():
    lock = asyncio.Lock()
    await asyncio.gather(add(lock, 0.01), add(lock, 0.01), add(lock, 0.02))
    try:
        await asyncio.wait_for(asyncio.sleep(10), 1)
    except TimeoutError:
        return count


assert asyncio.run(main()) == 3
