# A cancellation that is raised inside a task does not cut short the cleanup that awaits.
import asyncio
import contextlib
import threading

import pyweft


async def spin(name):
    try:
        pyweft.cancel(threading.current_thread())
        while True:
            pass
    finally:
        await asyncio.sleep(0.001)
        log.append(name)


async def sleep():
    try:
        await asyncio.sleep(3600)
    finally:
        await asyncio.sleep(0.01)
        log.append("sleeper")


@contextlib.asynccontextmanager
async def resource():
    try:
        yield
    finally:
        await asyncio.sleep(0)
        log.append("resource")


async def alone():
    async with resource():
        await spin("alone")


async def grouped():
    async with asyncio.TaskGroup() as group:
        group.create_task(sleep())
        group.create_task(spin("grouped"))


async def gathered():
    await asyncio.gather(sleep(), spin("gathered"))


for main in alone, grouped, gathered:
    log = []
    thread = threading.Thread(target=lambda: asyncio.run(main()))
    thread.start()
    thread.join()
    print(sorted(log))
# prints: ['alone', 'resource']
# prints: ['grouped', 'sleeper']
# prints: ['gathered', 'sleeper']
