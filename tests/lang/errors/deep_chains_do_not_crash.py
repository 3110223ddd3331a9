import sys

DEPTH = 100_000

error = None
for _ in range(DEPTH):
    outer = ValueError()
    outer.__context__, error = error, outer
del error, outer

group = KeyError()
for _ in range(DEPTH):
    group = ExceptionGroup("", [group])
for attempt in (lambda: group.split(TypeError), lambda: repr(group)):
    try:
        attempt()
    except RecursionError:
        pass
del group


def descend(depth):
    if depth:
        descend(depth - 1)
    raise KeyError


sys.setrecursionlimit(DEPTH + 100)
try:
    descend(DEPTH)
except KeyError as error:
    innermost = error.__traceback__
while innermost.tb_next:
    innermost = innermost.tb_next
print(innermost.tb_frame.f_back.f_locals["depth"])  # prints: 1
del innermost
