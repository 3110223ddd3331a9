import builtins
import inspect
import sys
import types

print(inspect.signature("".encode))  # prints: (encoding='utf-8', errors='strict')
print(inspect.signature((1).to_bytes))  # prints: (length=1, byteorder='big', *, signed=False)
print(list(inspect.signature(enumerate).parameters))  # prints: ['iterable', 'start']
print(list(inspect.signature(builtins.sum).parameters))  # prints: ['iterable', 'start']
print(inspect.signature(float), inspect.signature(complex))  # prints: (x=0, /) (real=0, imag=0)
print(inspect.signature(format))  # prints: (value, format_spec='', /)

for has_several_forms in max, min, iter, next, getattr, dir, vars, int, str, bytes, bytearray, slice:
    assert has_several_forms.__text_signature__ is None, has_several_forms

print(inspect.signature([].index))  # prints: (value, start=0, stop=9223372036854775807, /)
print(inspect.signature(zip), inspect.signature(enumerate))  # prints: (*iterables, strict=False) (iterable, start=0)
print(inspect.signature(b"".center))  # prints: (width, fillchar=b' ', /)
print(inspect.signature(print))  # prints: (*args, sep=' ', end='\n', file=None, flush=False)
print(len(inspect.signature(types.CodeType).parameters))  # prints: 18
print(dict.pop.__text_signature__)  # prints: ($self, key, default=<unrepresentable>, /)
assert sys.monitoring.get_tool.__self__ is sys.monitoring

# A default that has no Python form leaves a function without a signature. It never shows as `...`.
for module in map(__import__, sys.builtin_module_names):
    for value in vars(module).values():
        for member in [value, *vars(value).values()] if isinstance(value, type) else [value]:
            text = getattr(member, "__text_signature__", None)
            assert not isinstance(text, str) or "=..." not in text, member

for call in lambda: sorted(), lambda: int(1, 2, 3), lambda: str(1, 2, 3, 4):
    try:
        call()
    except TypeError as error:
        print(error)
# prints: sorted expected 1 argument, got 0
# prints: int expected at most 2 arguments, got 3
# prints: str expected at most 3 arguments, got 4
