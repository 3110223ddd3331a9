import builtins
import inspect

print(inspect.signature("".encode))  # prints: (encoding='utf-8', errors='strict')
print(inspect.signature((1).to_bytes))  # prints: (length=1, byteorder='big', *, signed=False)
print(list(inspect.signature(enumerate).parameters))  # prints: ['iterable', 'start']
print(list(inspect.signature(builtins.sum).parameters))  # prints: ['iterable', 'start']
