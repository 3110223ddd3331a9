"""Bug: a thread sets an `asyncio.Event` without waking the loop."""

import asyncio
import threading


async def main():
    event = asyncio.Event()
    threading.Thread(target=event.set).start()
    await event.wait()


asyncio.run(main())
