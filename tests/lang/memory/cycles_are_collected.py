import gc
import weakref


class Link:
    def __init__(self):
        self.me = self


class Phoenix(Link):
    def __del__(self):
        saved.append(self)


saved = []
Phoenix()
gc.collect()
print(len(saved), saved[0].me is saved[0])  # prints: 1 True
reference = weakref.ref(saved.pop())
gc.collect()
print(reference(), saved)  # prints: None []

# Allocation alone sets the collector off.
first = weakref.ref(Link())
for _ in range(200_000):
    Link()
print(first())  # prints: None


def suspended():
    own = yield
    try:
        yield
    finally:
        print("closed")


generator = suspended()
next(generator)
generator.send(generator)
del generator
gc.collect()  # prints: closed

reference = weakref.ref(type("Temporary", (Link,), {}))
gc.collect()
print(reference())  # prints: None
