"""An event loop hands work to a thread."""

import asyncio


async def main():
    await asyncio.sleep(100)
    return await asyncio.to_thread(abs, -1)


assert asyncio.run(main()) == 1
