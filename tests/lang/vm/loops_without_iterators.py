# A loop over a list, tuple or range has no iterator object, and nothing can tell.
import sys


def collect(items, meanwhile=lambda item: None):
    seen = []
    for item in items:
        seen.append(item)
        meanwhile(item)
    return seen


for _ in range(3):
    results = [collect(items) for items in ([1, 2], (3,), range(5, 0, -2), "ab", {7: 8}, range(0), iter([9]))]
print(results)  # prints: [[1, 2], [3], [5, 3, 1], ['a', 'b'], [7], [], [9]]
print([number - 2**62 for number in collect(range(2**62 - 2, 2**62 + 2))])  # prints: [-2, -1, 0, 1]
print(collect(range(2**62 - 3, 2**62 - 1, 2**61)) == [2**62 - 3])  # prints: True

growing, shrinking = [1], [1, 2, 3, 4]
print(collect(growing, lambda item: item < 3 and growing.append(item + 1)))  # prints: [1, 2, 3]
print(collect(shrinking, lambda item: shrinking.pop()))  # prints: [1, 2]


# A hook that is set and removed inside the loop finds it where it was.
def toggle(item):
    sys.settrace((lambda *event: None) if item % 2 else None)


for items in ([1, 2, 3, 4], (1, 2, 3, 4), range(1, 5)):
    assert collect(items, toggle) == [1, 2, 3, 4]


class Noisy:
    def __del__(self):
        print("freed")


def leave_early():
    for _ in [1, Noisy()]:
        break
    print("after")


leave_early()
# prints: freed
# prints: after
