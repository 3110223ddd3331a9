# A proxy forwards to its target, and dies with it even when that takes a collection.
import gc
import weakref


class Items(list): ...


items = Items([1, 2])
items.me = items
proxy = weakref.proxy(items, lambda _: print("gone"))
print(len(proxy), proxy + [3], weakref.ref(items) is weakref.ref(items))  # prints: 2 [1, 2, 3] True
gc.freeze()
del items
gc.collect()
print(proxy[0])  # prints: 1
gc.unfreeze()
gc.collect()  # prints: gone
try:
    len(proxy)
except ReferenceError as error:
    print(error)  # prints: weakly-referenced object no longer exists
