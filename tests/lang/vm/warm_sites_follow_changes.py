# A site that has warmed up gives the general answer when its operands, or their classes, change.
import array
import builtins


def warm(function, *arguments):
    results = [function(*arguments) for _ in range(40)]
    assert results.count(results[0]) == 40, results
    return results[0]


def failure(function, *arguments):
    try:
        function(*arguments)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


class Grid:
    def __getitem__(self, key):
        return 10 // key


def item(container, key):
    return container[key]


print(warm(item, Grid(), 2), failure(item, Grid(), 0))  # prints: 5 ZeroDivisionError: division by zero
print(warm(item, b"abc", -1), failure(item, b"abc", 3))  # prints: 99 IndexError: index out of range
print(warm(item, array.array("d", [0.5]), 0), warm(item, [7], 0), warm(item, list, int))  # prints: 0.5 7 list[int]
Grid.__getitem__ = staticmethod(lambda key: -key)
print(warm(item, Grid(), 2))  # prints: -2
del Grid.__getitem__
print(failure(item, Grid(), 2))  # prints: TypeError: 'Grid' object is not subscriptable


def measure(items):
    return len(items)


print(warm(measure, [1, 2]), warm(measure, {1}))  # prints: 2 1
real_len, builtins.len = len, lambda items: "replaced"
print(measure([]))  # prints: replaced
builtins.len = real_len
print(warm(measure, "abc"))  # prints: 3
len = lambda items: "shadowed"
print(measure([]))  # prints: shadowed
del len


class Record(list):
    @classmethod
    def kind(cls):
        return cls.__name__


def bump(record):
    record.count = record.count + 1
    return record.kind()


record = Record()
record.count = 0
print(warm(bump, record), record.count)  # prints: Record 40
record.kind = lambda: "own"
Record.count = property(lambda self: 100, lambda self, value: self.append(value))
print(bump(record), record, vars(record)["count"])  # prints: own [101] 40


class Disguised:
    pass


def is_a(value, classes):
    return isinstance(value, classes)


print(warm(is_a, Disguised(), (str, int)), warm(is_a, True, (str, int)))  # prints: False True
Disguised.__getattribute__ = lambda self, name: int
print(is_a(Disguised(), (str, int)))  # prints: True
print(warm(is_a, 1, (int, 5)), failure(is_a, "", (int, 5))[:9])  # prints: True TypeError


class Blank:
    pass


def make(kind, *_):
    return type(kind()).__name__


print(warm(make, Blank), warm(make, set), warm(make, OSError), warm(make, Blank))  # prints: Blank set OSError Blank
Blank.__init__ = lambda self, needed: None
print(failure(make, Blank)[:9])  # prints: TypeError

table = {(1, b"a"): "flat", (0.0, ("x", None)): "nested"}
print(warm(item, table, (True, b"a")), warm(item, table, (-0.0, ("x", None))))  # prints: flat nested
print(failure(item, table, (1, "a")))  # prints: KeyError: (1, 'a')
print({1, 2.0, (3,)} & {1.0, 2, (3.0,), 4} == {1, 2, (3,)}, {1, "a"} - {1.0}, {0} <= {False})  # prints: True {'a'} True


def sent_to_a_handler_variable():
    try:
        raise ValueError
    except ValueError as error:
        error = yield
    yield "error" in locals()


print(warm(lambda: list(sent_to_a_handler_variable())))  # prints: [None, False]

wide = "é" * 3
print({wide: 1}["é" + "éé"], hash("abc") == hash(b"abc"), len(wide + "a"), (wide + "a").isascii())  # prints: 1 True 4 False
