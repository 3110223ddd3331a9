# Numbers too large for one step are split up, and the pieces must fit together again.
import math
import random
import sys

sys.set_int_max_str_digits(0)
generator = random.Random(1)
PRIME = 2**61 - 1

for left_bits, right_bits in [(300_000, 290_000), (600_000, 140_000), (400_000, 20_000), (40_000, 64)]:
    for left in (generator.getrandbits(left_bits), -(2**left_bits - 1)):
        for right in (generator.getrandbits(right_bits), -(2**right_bits - 1)):
            product = left * right
            assert product % PRIME == (left % PRIME) * (right % PRIME) % PRIME
            assert divmod(product, right) == (left, 0)
            quotient, remainder = divmod(product - 1, left)
            assert quotient * left + remainder == product - 1
            assert abs(remainder) < abs(left) and (remainder < 0) == (left < 0)

root = generator.getrandbits(150_000)
assert math.isqrt(root * root) == root
assert math.isqrt(root * root - 1) == root - 1

assert math.gcd(3**30_000 * 5**9_000, 3**20_000 * 7**20_000) == 3**20_000
assert 6**100_001 % PRIME == pow(6, 100_001, PRIME)
assert math.factorial(20_000) == math.factorial(19_999) * 20_000

mersenne = 2**4423 - 1
assert pow(3, mersenne - 1, mersenne) == 1
modulus = 2**40_000 + 1
assert pow(7**50, -1, modulus) * 7**50 % modulus == 1

assert str(10**50_000 + 7) == "1" + "0" * 49_999 + "7"
assert hex(16**50_000 + 7) == "0x1" + "0" * 49_999 + "7"
for text, radix in [(str(root), 10), (hex(root), 16), (oct(root), 8), (bin(-root), 0)]:
    assert abs(int(text, radix)) == root

# A short quotient comes from the leading words, unless they leave it in doubt.
for divisor in (2**2000, 2**2000 - 1, 3**1500, 2**2047 + 1, 2**2048):
    for quotient in (0, 1, 9, 2**63, 2**64 - 1, 2**64, 2**130):
        for remainder in (0, 1, divisor // 2, divisor - 1):
            dividend = quotient * divisor + remainder
            assert dividend // divisor == quotient and -dividend // divisor == -quotient - (remainder > 0)
