"""Sorting is stable on every path, and keeps its items whatever the comparisons do."""


def scrambled(count, modulus):
    return [n * n * 7919 % modulus for n in range(count)]


def check_stable(keys, reverse):
    order = sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse)
    assert len(set(order)) == len(keys)
    for left, right in zip(order, order[1:]):
        assert left < right if keys[left] == keys[right] else (keys[left] > keys[right]) == reverse
    assert sorted(keys, reverse=reverse) == [keys[position] for position in order]


for count in (0, 1, 2, 63, 64, 700, 9000):
    numbers = scrambled(count, 211)
    for make in (int, lambda n: (n - 100) / 8, "prefix__{}".format, lambda n: (n % 5, n), lambda n: n << 70):
        for reverse in (False, True):
            check_stable([make(n) for n in numbers], reverse)

assert str(sorted([0.0, -0.0, -1.0, 0.0])) == "[-1.0, 0.0, -0.0, 0.0]"


class Liar:
    calls = 0

    def __lt__(self, other):
        Liar.calls += 1
        if Liar.calls == 900:
            raise KeyError
        return Liar.calls * Liar.calls % 7 < 2


liars = [Liar() for _ in range(1000)]
before = set(liars)
try:
    liars.sort()
except KeyError:
    print("raised")  # prints: raised
liars.sort()
assert len(liars) == 1000 and set(liars) == before

items = [3, 1, 2]
try:
    items.sort(key=lambda item: items.append(0) or items.pop() + item)
except ValueError as error:
    print(error, items)  # prints: list modified during sort [1, 2, 3]


class Meddles(int):
    def __del__(self):
        items.append(0)


try:
    items.sort(key=Meddles)
except ValueError:
    print(items)  # prints: [1, 2, 3]
