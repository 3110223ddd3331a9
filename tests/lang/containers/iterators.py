"""The built-in iterators can be copied part way, and itertools gives its tuples in order."""

import copy
from itertools import combinations, combinations_with_replacement, groupby, islice, permutations, product, tee

for make in (iter, reversed, enumerate, lambda s: zip(s, s), lambda s: map(str, s), lambda s: filter(None, s)):
    for source in ([1, 2, 3], (1, 2, 3), {1: 0, 2: 0, 3: 0}):
        iterator = make(source)
        next(iterator)
        twin = copy.deepcopy(iterator)
        assert list(twin) == list(iterator) == list(make(source))[1:]

for length in range(6):
    rows = list(product(range(4), repeat=length))
    assert rows == sorted(set(rows)) and len(rows) == 4**length
    assert list(permutations(range(4), length)) == [row for row in rows if len(set(row)) == length]
    assert list(combinations(range(4), length)) == [row for row in rows if list(row) == sorted(set(row))]
    assert list(combinations_with_replacement(range(4), length)) == [row for row in rows if list(row) == sorted(row)]

ahead, behind = tee(range(200))
assert list(islice(ahead, 3, 150, 70)) == [3, 73, 143] and list(behind) == list(range(200))
print([(key, len(list(run))) for key, run in groupby("aabccc")])  # prints: [('a', 2), ('b', 1), ('c', 3)]
