"""JSON and CSV round-trip, and errors give positions in characters."""

import csv
import io
import json

document = {"é\n": [1, -2.5e-7, 10**30, None, "😀\ud800"], "é": {}, "a\\": [[]]}
for options in ({}, {"ensure_ascii": False}, {"indent": 1, "sort_keys": True}):
    assert json.loads(json.dumps(document, **options)) == document
assert json.loads(r'[{"a": 1, "a\"": 2}, {"a\"b": 3}]') == [{"a": 1, 'a"': 2}, {'a"b': 3}]
try:
    json.loads('["€", ]')
except json.JSONDecodeError as error:
    print(error)  # prints: Illegal trailing comma before end of array: line 1 column 5 (char 4)

rows = [['a"b', "c,d", "e\nf"], [""], ["€", " g"]]
file = io.StringIO(newline="")
csv.writer(file).writerows(rows)
print(repr(file.getvalue()))  # prints: '"a""b","c,d","e\nf"\r\n""\r\n€, g\r\n'
file.seek(0)
assert list(csv.reader(file)) == rows

# Strings are scanned eight bytes at a time, so each special character is tried at each place.
for special in '"\\\x00\x1f \x7e\x7f\x80\xff\u0100\U0001f600':
    for place in range(18):
        text = "a" * place + special + "!" * (17 - place)
        assert json.dumps(text) == json.encoder.py_encode_basestring_ascii(text)
        assert json.dumps(text, ensure_ascii=False) == json.encoder.py_encode_basestring(text)
        assert json.loads(json.dumps({text: text}, ensure_ascii=place % 2)) == {text: text}
limits = [sign * 2**63 + offset for sign in (1, -1) for offset in (-1, 0, 1)]
assert json.loads(json.dumps(limits)) == limits

for depth in (1, 7, 8, 9, 20):
    outermost = innermost = []
    for _ in range(depth):
        innermost.append(parent := [])
        innermost = parent
    assert json.loads(json.dumps([outermost, outermost])) == [outermost, outermost]
    for cycle in (outermost, innermost):
        innermost[:] = [cycle]
        try:
            json.dumps(outermost)
        except ValueError as error:
            assert str(error) == "Circular reference detected"
        else:
            raise AssertionError(depth)

for size in (55, 56, 57, 200):
    nested = {str(outer): dict.fromkeys(map(str, range(size)), outer) for outer in range(size)}
    assert list(json.loads(json.dumps(nested)).items()) == list(nested.items())
repeated = "{" + ",".join(f'"a": {number}' for number in range(20_000)) + "}"
assert json.loads(repeated) == {"a": 19_999} and json.loads(repeated).__sizeof__() < 10_000
assert len(json.loads(repeated, object_pairs_hook=list)) == 20_000
