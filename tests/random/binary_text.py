"""Damaged base64 and hexadecimal text."""

import binascii

from _cases import mutated, outcome, run


def make_line(chance):
    data = chance.randbytes(chance.randrange(20))
    base64, hexadecimal = binascii.b2a_base64(data, newline=chance.random() < 0.3), binascii.hexlify(data)
    text = mutated(base64.decode(), ["=", "==", "\n", "A", "/+", "-", "\0"], chance)
    digits = mutated(hexadecimal.decode(), list("0AFGafg/:@` \x10"), chance)
    results = [outcome(lambda: binascii.a2b_base64(text, strict_mode=mode)) for mode in (False, True)]
    return ascii((base64, hexadecimal, text, results, digits, outcome(binascii.unhexlify, digits)))


run(make_line, 8)
