import builtins
import inspect

print(inspect.signature("".encode))  # prints: (encoding='utf-8', errors='strict')
print(inspect.signature((1).to_bytes))  # prints: (length=1, byteorder='big', *, signed=False)
print(list(inspect.signature(enumerate).parameters))  # prints: ['iterable', 'start']
print(list(inspect.signature(builtins.sum).parameters))  # prints: ['iterable', 'start']
print(inspect.signature(float), inspect.signature(complex))  # prints: (x=0, /) (real=0, imag=0)
print(inspect.signature(format))  # prints: (value, format_spec='', /)

for has_several_forms in max, min, iter, next, getattr, dir, vars, int, str, bytes, bytearray, slice:
    assert has_several_forms.__text_signature__ is None, has_several_forms
