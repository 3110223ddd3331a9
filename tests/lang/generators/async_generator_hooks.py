import sys


def finish(awaitable):
    try:
        awaitable.send(None)
    except StopIteration as stop:
        return stop.value


async def numbers():
    try:
        yield 1
    finally:
        log.append("closed")


log = []
sys.set_asyncgen_hooks(lambda _: log.append("first"), lambda generator: finish(generator.aclose()))
generator = numbers()
print(finish(anext(generator)), log)  # prints: 1 ['first']
del generator
print(log)  # prints: ['first', 'closed']

generator = numbers()
print(finish(anext(generator, 0)), finish(anext(generator, 0)))  # prints: 1 0
