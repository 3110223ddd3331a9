# `struct` and `array` lay values out as C does, and check bounds after callbacks.
import array
import random
import struct

print(struct.pack(">hI3p?", -2, 1, b"abcd", 7).hex())  # prints: fffe0000000102616201
print(struct.calcsize("@bi"), struct.calcsize("=bi"))  # prints: 8 5
print(random.Random(42).random(), random.Random(2**70).getrandbits(40) < 2**40)  # prints: 0.6394267984578837 True

items = array.array("h", range(10))
del items[::3]
print(items)  # prints: array('h', [1, 2, 4, 5, 7, 8])


class Empties:
    def __index__(self):
        items.clear()
        return 1


try:
    items[3] = Empties()
except IndexError as error:
    print(error)  # prints: array assignment index out of range
