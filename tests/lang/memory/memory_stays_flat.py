# Nothing grows in a program whose live data does not.
import abc, collections.abc, gc, marshal, sys, types, weakref

sys.path.insert(0, "../threads")
from _racing import beside, compute, on_a_thread


def megabytes():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * 4096 >> 20


def growth(times, action):
    peak = before = megabytes()
    for number in range(times):
        action(number)
        if number % (times // 20) == 0:
            peak = max(peak, megabytes())
    return peak - before


class Model:
    pass


def survivors(make):
    references = [weakref.ref(make()) for _ in range(50)]
    gc.collect()
    return sum(reference() is not None for reference in references)


def patch():
    model.__class__ = patched = type("Patched", (Model,), {})
    model.__class__ = Model
    return patched


def use_on_a_thread():
    on_a_thread(made := type("Used", (Model,), {}))
    return made


def replace_code():
    function.__code__ = code = original.replace()
    function()
    function.__code__ = original
    return code


def function():
    pass


model, original = Model(), function.__code__
print(survivors(patch), survivors(use_on_a_thread), survivors(replace_code))  # prints: 0 0 0

PAD = "k" * 10_000
names = {
    "intern": sys.intern,
    "attribute": lambda name: exec(f"model.{name} = 1; del model.{name}"),
    "variable": lambda name: exec(f"def {name}({name}_): return locals()\n{name}(1)", {}),
    "instance": lambda name: exec(f"class C:\n def __init__(self): self.{name} = 1\nC()", {}),
    "marshal": lambda name: marshal.loads(marshal.dumps(sys.intern(name))),
}
for kind, use in names.items():
    assert growth(2_500, lambda number: use(f"{kind}{number}{PAD}")) < 18, kind

# A string stays the interned one for as long as it lives.
first = sys.intern("-".join(["made", "at", "run", "time"]))
print(sys.intern("-".join(["made", "at", "run", "time"])) is first)  # prints: True
made = sys.intern("_".join(["made", "before", "its", "literal"]))
print(eval(repr(made)) is made)  # prints: True

# Names that are freed, and whose addresses are used again, do not confuse the attribute caches.
for number in range(2_000):
    name = f"a_name_that_is_too_long_to_be_immortal_since_it_goes_on_and_on_and_on_{number}"
    assert not eval(f"hasattr(Model, '{name}')")
    exec(f"Model.{name} = {number}; assert model.{name} == {number}; del Model.{name}")


class Base(abc.ABC):
    pass


def subclass(number):
    instance = type("Throwaway", (Base,), {})()
    assert isinstance(instance, Base) and not isinstance(instance, collections.abc.Sized)


def rebind(number):
    global latest
    latest = bytes([1]) * 3_000_000


latest = b""
with beside(compute):
    assert growth(30_000, subclass) < 40
gc.disable()
with beside(lambda: len(latest)):
    assert growth(200, rebind) < 200

# A mortal name still matches the immortal twin that the runtime makes later.
kept, told = sys.intern("".join(["uncollect", "able"])), []
exec(f"def note(generation, collected, {kept}): told.append(generation)")
gc.callbacks.append(lambda phase, info: note(**info))
gc.collect()
gc.callbacks.clear()
print(told)  # prints: [2, 2]
