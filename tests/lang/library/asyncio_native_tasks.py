# Native tasks free what they held without the collector, leave the registry, and survive threads and long chains.
import _asyncio
import asyncio
import contextlib
import gc
import threading
import weakref

import pyweft

assert (asyncio.Future, asyncio.Task) == (_asyncio.Future, _asyncio.Task)


class Payload:
    pass


async def job(held, delay):
    data = Payload()
    held.append(weakref.ref(data))
    await asyncio.sleep(delay)
    raise KeyError


async def frees_at_once():
    held = []
    with contextlib.suppress(KeyError):
        await asyncio.create_task(job(held, 0))
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(job(held, 60), 0.01)
    with contextlib.suppress(KeyError):
        async with asyncio.TaskGroup() as group:
            group.create_task(job(held, 0))
            group.create_task(job(held, 60))
    for _ in range(3):
        await asyncio.sleep(0)
    assert asyncio.all_tasks() == {asyncio.current_task()}
    return [reference() for reference in held]


gc.disable()
print(asyncio.run(frees_at_once()))  # prints: [None, None, None, None]
gc.enable()


# An interrupt leaves the loop, and the other tasks go on when it runs again.
async def spin():
    while True:
        pass


loop = asyncio.new_event_loop()
bystander = loop.create_task(asyncio.sleep(0.1, "finished"))
with contextlib.suppress(TimeoutError), pyweft.timeout(0.05):
    loop.run_until_complete(asyncio.wait([loop.create_task(spin()), loop.create_future()]))
assert asyncio.current_task(loop) is None
print(loop.run_until_complete(bystander))  # prints: finished
for task in asyncio.all_tasks(loop):
    task.cancel()
loop.run_until_complete(asyncio.sleep(0))

# Of the threads that race to end a future, exactly one does, and each callback runs once.
futures, winners, calls = [loop.create_future() for _ in range(300)], [], []


def race(number):
    for future in futures:
        future.add_done_callback(calls.append)
        with contextlib.suppress(asyncio.InvalidStateError):
            future.set_result(number)
            winners.append((future, number))


threads = [threading.Thread(target=race, args=[number]) for number in range(3)]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
loop.run_until_complete(asyncio.sleep(0))
assert len(winners) == len(futures) and all(future.result() == number for future, number in winners)
assert len(calls) == 3 * len(futures)
loop.close()


# Cancelling tasks that await each other raises, rather than overflowing the stack.
async def cycle():
    async def wait_for(index):
        await tasks[index]

    tasks = [asyncio.create_task(wait_for(1 - index)) for index in range(2)]
    await asyncio.sleep(0)
    for task in tasks:
        task._log_destroy_pending = False
    try:
        tasks[0].cancel()
    except RecursionError:
        return "refused"


loop = asyncio.new_event_loop()
print(loop.run_until_complete(cycle()))  # prints: refused
loop.close()
