"""Bug: an operator's method is taken away between the check and the use."""

from _together import together


class Money:
    def __neg__(self):
        return self


def negate():
    money = Money()
    if hasattr(Money, "__neg__"):
        return -money


together(negate, lambda: delattr(Money, "__neg__"))
