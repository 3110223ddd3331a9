"""Bug: an attribute is added while another thread walks the instance's dictionary."""

from _together import together


class Bag:
    pass


bag = Bag()
bag.a = bag.b = 1


def walk():
    for _ in vars(bag):
        pass


def add():
    bag.c = 1


together(walk, add)
