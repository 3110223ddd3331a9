# Variables are used in place, which must not show when a later part of the expression changes them.
def walrus():
    x = 1
    return x + (x := 10) + x, [x, (x := 3), x]


print(walrus())  # prints: (21, [10, 3, 3])


def augmented():
    x = 1
    x += (x := 5)
    return x


print(augmented())  # prints: 6


def parallel():
    a, b, items = 1, 2, [0, 0, 0]
    a, b = b, a + b
    a, items[a] = 0, 9
    a, a = 4, 5
    pair = (6, 7)
    pair, b = pair
    return a, b, pair, items


print(parallel())  # prints: (5, 7, 6, [9, 0, 0])


def returned_before_finally():
    x = 1
    try:
        return x
    finally:
        x = 2


print(returned_before_finally())  # prints: 1


def failed_assignment():
    x = "kept"
    try:
        x = 0 or 1 / 0
    except ZeroDivisionError:
        return x


print(failed_assignment())  # prints: kept


def unbound_comes_first(flag):
    if flag:
        x = 1
    return x + print("never")


try:
    unbound_comes_first(False)
except UnboundLocalError:
    print("unbound")  # prints: unbound


class Counted:
    asked = 0

    def __bool__(self):
        Counted.asked += 1
        return False


result = Counted() and 1 or 2
print(result, Counted.asked)  # prints: 2 1
