# Each way of calling, cold and warm, binds what `inspect` says that it should, and keeps no reference.
import inspect
import itertools
import weakref

SIGNATURES = ["a", "a, b=2", "a, /, b=2", "a, *rest", "*rest", "a, *, c=3", "a=1, *, c", "a, /, **more", "a, b=2, *rest, c=3, **more"]
CALLS = ["", "x", "x, 5", "x, 5, 6", "a=x", "x, b=5", "x, c=x", "x, a=5", "c=x, a=5", "x, z=x", "*[x, 5]", "x, **{'c': 5}", "**{'a': x}"]


class Argument:
    pass


def outcome(call, *arguments):
    try:
        return call(*arguments)
    except TypeError:
        return "refused"


def expected(function, call, x):
    bound = eval(f"bind({call})", {"bind": inspect.signature(function).bind, "x": x})
    bound.apply_defaults()
    return bound.arguments


checked = 0
for signature, call in itertools.product(SIGNATURES, CALLS):
    exec(f"""
def plain({signature}): return locals()
def generator({signature}): yield locals()
class Holder:
    def __init__(self, {signature}): self.seen = {{name: value for name, value in locals().items() if name != 'self'}}
    def method(self, {signature}): return {{name: value for name, value in locals().items() if name != 'self'}}
holder = object.__new__(Holder)
bound = holder.method
ways = [lambda x: plain({call}), lambda x: next(generator({call})), lambda x: Holder({call}).seen, lambda x: holder.method({call}),
        lambda x: bound({call})]
""", made := {})
    argument = Argument()
    right, watcher = outcome(expected, made["plain"], call, argument), weakref.ref(argument)
    for way in made["ways"] * 3:
        assert outcome(way, argument) == right, (signature, call)
        checked += 1
    del argument, right
    assert watcher() is None, (signature, call)
print(checked)  # prints: 1755


# The callee's `**kwargs` is never the caller's mapping.
def change(**keywords):
    keywords["added"] = 1


given = {"a": 1}
for _ in range(3):
    change(**given)
print(given)  # prints: {'a': 1}
