"""A site that remembers a method, or reads a class's attribute, notices whatever would change the answer."""

import gc
import threading


def warm(function, *arguments):
    for _ in range(50):
        function(*arguments)
    return function


class Base:
    def who(self):
        return "base"


class Heir(Base):
    pass


class Rival(Base):
    def who(self):
        return "rival"


who, bound = warm(lambda it: it.who(), Base()), warm(lambda it: it.who, Base())
print(who(Heir()), who(Rival()), who(Base()), bound(Rival())())  # prints: base rival base rival

who, hidden = warm(lambda it: it.who(), Heir()), Heir()
vars(hidden)["who"] = lambda: "own"
print(who(hidden), bound(hidden)())  # prints: own own

who = warm(lambda it: it.who(), Heir())
for number in range(40):
    Base.who = lambda self, number=number: number
    gc.collect()
    assert [who(Heir()) for _ in range(3)] == [number] * 3
del Base.who
try:
    who(Heir())
except AttributeError as error:
    print(error)  # prints: 'Heir' object has no attribute 'who'

conjugate = warm(lambda number: number.conjugate(), 3)
print(conjugate(4), conjugate(1.5), conjugate(True), conjugate(2j), conjugate(2**70) == 2**70)  # prints: 4 1.5 1 -2j True


class Meta(type):
    label = "meta"

    def describe(cls):
        return "from meta"

    @property
    def size(cls):
        return "property"


class Plain(metaclass=Meta):
    size = "hidden"


read = warm(lambda cls: (cls.label, cls.describe(), cls.size, cls.__name__), Plain)
print(*read(Plain))  # prints: meta from meta property Plain
Plain.label, Plain.describe, Plain.__name__ = "own", staticmethod(lambda: "static"), "Renamed"
print(*read(Plain))  # prints: own static property Renamed
Meta.label = property(lambda cls: "overriding")
print(read(Plain)[0])  # prints: overriding

special = warm(lambda cls: (cls.__repr__, cls.__call__), int)
print(special(str)[0] is vars(str)["__repr__"], special(int)[1]("7"))  # prints: True 7


class Left:
    def name(self):
        return "left"


class Right:
    def name(self):
        return "right"


def ask(kind, expected, wrong):
    it = kind()
    wrong.extend(answer for _ in range(20_000) if (answer := it.name()) != expected)


wrong = []
threads = [threading.Thread(target=ask, args=(*pair, wrong)) for pair in [(Left, "left"), (Right, "right")] * 2]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(wrong)  # prints: []


class Child(Left):
    def name(self):
        return "child of " + super(Child, self).name()

    @classmethod
    def make(cls):
        return super(Child, cls).__new__(cls)


def through_super(cls, it):
    return super(cls, it).name()


print(Child.make().name(), through_super(Child, Child()))  # prints: child of left left
try:
    through_super(3, Child())
except TypeError as error:
    print(error)  # prints: super() argument 1 must be a type, not int
globals()["super"] = lambda cls, it: Right()
print(through_super(Child, Child()))  # prints: right


class Counted(Left):
    count = 0


truth = warm(lambda it: bool(it), Counted())
for _ in range(3):
    Counted.count += 1
    assert truth(Counted())
Left.__len__ = lambda self: 0
Counted.count += 1
print(truth(Counted()), Counted.count)  # prints: False 4
Counted.__bases__ = (Right,)
print(truth(Counted()))  # prints: True
