"""Splitting, stripping, padding and case, in text and in bytes."""

assert " a\u2003b\x1cc ".split() == ["a", "b", "c"]
assert b" a\x1cc ".split() == [b"a\x1cc"]
assert "é ü ñ".rsplit(None, 1) == ["é ü", "ñ"]
assert "a\r\nb\u2028c\x85".splitlines(True) == ["a\r\n", "b\u2028", "c\x85"]
assert "èéaé".strip("éè") == "a"
assert "é€".replace("", "-") == "-é-€-"
assert "é".center(4, "€") == "€é€€"
assert "-7".zfill(4) == "-007"
assert "é\tb".expandtabs(4) == "é   b"
assert "ΟΔΟΣ ΣΑ".lower() == "οδος σα"
assert "ǆß ﬁn".title() == "ǅß Fin"
assert "Straße ẞ".casefold() == "strasse ss"
assert bytearray(b"-").join([b"a", memoryview(b"b")]) == bytearray(b"a-b")
assert "a\ud800é"[::-1] == "é\ud800a"
