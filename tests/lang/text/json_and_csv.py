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
