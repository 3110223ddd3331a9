"""Bug: a sum is taken between the two halves of a transfer."""

from _together import together

balances = [5, 5]


def move():
    balances[0] -= 1
    balances[-1] += 1


def audit():
    assert sum(balances) == 10


together(audit, move)
