# Floats round once, from the exact value, with a tie going to the even digit.
import math
import struct

print(1e16, 1e15, 1e-4, 1.5e-5, 2.0**-25)  # prints: 1e+16 1000000000000000.0 0.0001 1.5e-05 2.9802322387695312e-08
print(round(2.5), round(2.675, 2), round(250.0, -2), round(250.5, -2))  # prints: 2 2.67 200.0 300.0
print(f"{0.125:.2f} {100.0:.3} {1234.5:,.0e} {-0.001:z.1f} {1.0:#.3g}")  # prints: 0.12 1e+02 1e+03 0.0 1.00
print(sum([0.1] * 10), math.fsum([1e100, 1.0, -1e100]), math.hypot(3e200, 4e200) / 1e200)  # prints: 1.0 1.0 5.0
print((2**53 + 1) / 1, 1 / 2**1075, 3 / 2**1076)  # prints: 9007199254740992.0 0.0 5e-324
print(2**53 + 1 > 2.0**53, hash(2.0**80) == hash(2**80))  # prints: True True
print(struct.unpack(">2e", struct.pack(">2e", 2049, 2051)))  # prints: (2048.0, 2052.0)
print(complex(" (1e3-j) "), (1e300 + 1j) * complex("inf+infj"))  # prints: (1000-1j) (nan+infj)
assert float.fromhex((0.1).hex()) == 0.1
