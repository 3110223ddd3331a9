"""Bug: two threads add to a variable of the enclosing function."""

from _together import together


def main():
    total = 0

    def add():
        nonlocal total
        total += 1

    together(add, add)
    assert total == 2


main()
