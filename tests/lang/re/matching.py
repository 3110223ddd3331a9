"""Backtracking restores groups, positions count characters, and long subjects need no native stack."""

import re

CASES = [
    (r"(a|ab)(c|bcd)(d*)", "abcd", ("a", "bcd", "")),
    (r"(?:(a)|b)*?c", "abc", ("a",)),
    (r"(a*)*b", "aab", ("",)),
    (r"(?:(a)x|(a)y)", "ay", (None, "a")),
    (r"(?!(a)x)(a)", "ay", (None, "a")),
    (r"(?>(a+))a", "aaa", None),
    (r"(?:(a)b?)++b", "abab", None),
    (r"(<)?\w+(?(1)>|$)", "<a>", ("<",)),
    (r"(?i)(é+)-\1", "éÉ-ÉÉ", ("éÉ",)),
    (r"(.*)(?<=日.)(語)", "日本語", ("日本", "語")),
]
for pattern, subject, groups in CASES:
    found = re.match(pattern, subject)
    assert (found and found.groups()) == groups, pattern

print(re.compile(r"\bb\w").search("\U0001f600é bé bö", 4).span())  # prints: (6, 8)
print(re.sub(r"x*", "-", "axé") == "-a--é-", re.split(r"(,)|;", "a,b;c"))  # prints: True ['a', ',', 'b', None, 'c']
assert re.search(r"(?<=.{500000})x{400000}", "x" * 900_000).start() == 500_000
assert re.fullmatch(r"(?:a|bc)*", "abc" * 100_000)
assert re.search(rb"(a|b)*c", bytearray(b"ab" * 50_000 + b"c")).end() == 100_001
