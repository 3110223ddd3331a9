# A value that is sent or thrown passes down a chain of delegations, all of whose frames are running meanwhile.
import sys


def leaf():
    while (sent := (yield)) != "stop":
        frame, names = sys._getframe(), []
        while frame.f_code.co_name != "<module>":
            frame, names = frame.f_back, [*names, frame.f_code.co_name]
        seen.append((sent, len(names), all(link.gi_running for link in links), repr(sys.exception())))
    return "ended"


def link(inner, is_handling=False):
    if is_handling:
        try:
            raise KeyError
        except KeyError:
            return (yield from inner)
    return (yield from inner)


seen, links = [], [leaf()]
for depth in range(5):
    links.append(link(links[-1], depth == 2))
next(links[-1])
for number in range(3000):
    links[-1].send(number or None)
print(seen[0], seen[-1])  # prints: (None, 6, True, 'KeyError()') (2999, 6, True, 'KeyError()')
print(any(link.gi_running for link in links), sys.exception())  # prints: False None
try:
    links[-1].send("stop")
except StopIteration as end:
    print(end.value)  # prints: ended

# The chain may end in something that is no generator, or in one that another caller has finished.
outer = link(link(link(iter(range(3)))))
print(list(outer))  # prints: [0, 1, 2]
inner = (number for number in range(5))
outer = link(link(link(inner)))
print(next(outer), list(inner), list(outer))  # prints: 0 [1, 2, 3, 4] []
