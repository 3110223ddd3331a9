"""A thread wakes the loop to set an event, well before the guard round the wait."""

import asyncio
import threading


async def main():
    event = asyncio.Event()
    threading.Thread(target=asyncio.get_running_loop().call_soon_threadsafe, args=[event.set]).start()
    await asyncio.wait_for(event.wait(), 30)


asyncio.run(main())
