"""Reading, assigning and deleting slices of a list agree with `range`."""

BOUNDS = (None, -9, -3, 0, 2, 9, 1 << 80)
for start in BOUNDS:
    for stop in BOUNDS:
        for step in (None, 2, -1, -3, 1 << 80):
            part = slice(start, stop, step)
            picked = list(range(*part.indices(6)))
            items = list(range(6))
            assert items[part] == picked and tuple(items)[part] == tuple(picked)
            items[part] = [-1] * len(picked)
            assert items == [-1 if n in picked else n for n in range(6)]
            del items[part]
            assert items == [n for n in range(6) if n not in picked]


class Shrinks:
    def __index__(self):
        del items[1:]
        return -1


items = [10, 20, 30]
print(items.pop(Shrinks()), items)  # prints: 10 []
