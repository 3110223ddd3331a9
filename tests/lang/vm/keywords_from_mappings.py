"""`f(**d)` reads a dict subclass as `dict(d)` does: its stored values, unless it iterates in its own way."""

from collections import OrderedDict


class Query(dict):
    def __getitem__(self, key):
        return super().__getitem__(key)[-1]


class Iterated(Query):
    def __iter__(self):
        return super().__iter__()


def view(**options):
    return options


print(view(**Query(tag=["a", "b"])))  # prints: {'tag': ['a', 'b']}
print(view(first=1, **Query(tag=["a", "b"])))  # prints: {'first': 1, 'tag': ['a', 'b']}
print(view(**Iterated(tag=["a", "b"])))  # prints: {'tag': 'b'}
ordered = OrderedDict(a=1, b=2)
ordered.move_to_end("a")
print(view(**ordered))  # prints: {'b': 2, 'a': 1}
