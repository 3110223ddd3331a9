# Ranges behave alike inside and beyond machine words.
import copy

for base in (0, 2**62 - 4, 2**63 - 4, -(2**63) - 2, 10**30):
    numbers = range(base, base + 10, 3)
    expected = [base, base + 3, base + 6, base + 9]
    assert list(numbers) == expected
    assert list(reversed(numbers)) == list(numbers[::-1]) == expected[::-1]
    assert numbers.index(base + 6) == 2 and base + 1 not in numbers
    assert numbers == range(base, base + 11, 3) and hash(numbers) == hash(range(base, base + 11, 3))
    iterator = iter(numbers)
    next(iterator)
    assert list(copy.copy(iterator)) == expected[1:]
