"""Operations that work on long operands a step at a time give what they do on short ones."""

import array
import hashlib
import marshal
import time

zeros = "0" * 300_000
print(float(zeros + "1.5"), float("-0." + zeros + "25e300001"), float("1" + zeros + "e-300000"))  # prints: 1.5 -2.5 1.0
print(float("1" + zeros), float("." + zeros + "1"), float("-" + zeros), float("1e" + zeros + "2"))  # prints: inf 0.0 -0.0 100.0
print(float("1e-9" + zeros), float("0e9" + zeros), float(" " * 300_000 + "1_0." + zeros))  # prints: 0.0 0.0 10.0
# Only the last digit breaks the tie.
print(int(float(f"{2**53 + 1}.{zeros}")) - 2**53, int(float(f"{2**53 + 1}.{zeros}1")) - 2**53)  # prints: 0 2
print(complex(f"(1e+{zeros}1-2.{zeros}e-1j)"), float.fromhex(f"0x{zeros}1.8{zeros}p{zeros}1"))  # prints: (10-0.2j) 3.0
for wrong in [zeros + "e", zeros + "x", zeros + "..", "e" + zeros, zeros + "_", "--" + zeros, zeros + "e+", zeros + "é"]:
    try:
        print("accepted", float(wrong))
    except ValueError:
        pass
print(format(1.5, ".300001E") == f"1.5{zeros}E+00", format(-0.0, "z.300000f") == "0." + zeros)  # prints: True True

for number in [sign * (3**power + offset) for sign in (1, -1) for power in (20, 38, 41, 1000) for offset in (0, 1)]:
    assert marshal.loads(marshal.dumps(number)) == number
print(marshal.dumps(-(1 << 64) - 5, 2).hex())  # prints: 6cfbffffff05000000000000001000

print(time.strftime("%Y%%%-d%Ey " * 3000, time.gmtime(0)) == "1970%170 " * 3000)  # prints: True

low, high = zeros + "a", zeros + "b"
print(low < high, low == zeros + "a", low > zeros, high.encode() <= low.encode())  # prints: True True True False
print([text[-1] for text in sorted([high, low, zeros] * 6)[::6]])  # prints: ['0', 'a', 'b']

for kind in "BHIQ":
    items = [index % 251 for index in range(600_001)]
    numbers = array.array(kind, items)
    numbers.reverse()
    del numbers[1::3]
    numbers.byteswap()
    items.reverse()
    del items[1::3]
    assert numbers.tolist() == [item << 8 * (numbers.itemsize - 1) for item in items]
print(hashlib.shake_128(b"x").digest(200_000)[65_530:65_540].hex())  # prints: 51b670e9acbf760d7aeb
