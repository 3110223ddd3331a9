"""Hashes of tuples and frozen sets, and the order of sets of numbers, are the ones that programs know."""

print(hash((0.5, 0, 1)), hash(frozenset({1, 2, 3})))  # prints: -3551811927077180360 -272375401224217160
numbers = {n * 37 for n in range(12)}
print(list(numbers))  # prints: [0, 259, 37, 296, 74, 333, 111, 370, 148, 407, 185, 222]
numbers -= {0, 74, 148}
numbers.add(1000)
print(numbers.pop(), list(numbers.copy() | {5}))  # prints: 259 [37, 5, 296, 1000, 333, 111, 370, 407, 185, 222]


class Counts:
    calls = 0

    def __hash__(self):
        Counts.calls += 1
        return 1


key = (Counts(), 2)
assert hash(key) == hash(key) and Counts.calls == 1


class Clears:
    def __hash__(self):
        return 1

    def __eq__(self, other):
        victim.clear()
        return False


victim = {Clears()}
assert Clears() not in victim and not victim
assert {1} in {frozenset({1})}
