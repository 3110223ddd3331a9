"""An OrderedDict keeps the order that a list would, through moves to both ends."""

from collections import OrderedDict
from functools import lru_cache

ordered, model = OrderedDict(), []
for turn in range(4000):
    key, action = turn * turn % 41, turn * 7 % 11
    if key not in model:
        ordered[key] = -key
        model.append(key)
    elif action < 8:
        ordered.move_to_end(key, last=action < 4)
        model.remove(key)
        model.insert(len(model) if action < 4 else 0, key)
    else:
        assert ordered.popitem(last=action == 8)[0] == model.pop(-1 if action == 8 else 0)
    assert list(ordered) == model and list(reversed(ordered)) == model[::-1]
    assert all(ordered[key] == -key for key in model)

# A key that comes and goes in a big dict must not get slower to find.
big = dict.fromkeys(range(100_000))
for _ in range(100_000):
    del big[5]
    big[5] = None
assert len(big) == 100_000


@lru_cache(maxsize=2)
def square(n):
    return n * n


print([square(n) for n in (1, 2, 1, 3, 1, 2)], square.cache_info()[:2])  # prints: [1, 4, 1, 9, 1, 4] (2, 4)
