"""Characters have the properties of Unicode 16, and of 3.2.0 for IDNA."""

import unicodedata

assert unicodedata.lookup("euro sign") == "€"
assert (unicodedata.numeric("⅝"), unicodedata.digit("⑦"), unicodedata.decimal("𝟡")) == (0.625, 7, 9)
assert (unicodedata.east_asian_width("漢"), unicodedata.bidirectional("א"), unicodedata.mirrored("(")) == ("W", "R", 1)
assert unicodedata.decomposition("¼") == "<fraction> 0031 2044 0034"
assert unicodedata.normalize("NFKC", "ﬁe\u0301\ud800e\u0301") == "fié\ud800é"
assert (unicodedata.category("😀"), unicodedata.ucd_3_2_0.category("😀")) == ("So", "Cn")
assert not "\ua7ce".isalpha()
assert "bücher.example".encode("idna") == b"xn--bcher-kva.example"
assert unicodedata.lookup("keycap digit one") == "1\ufe0f\u20e3"
assert unicodedata.lookup("TANGUT IDEOGRAPH-17000") == b"\\N{tangut ideograph-17000}".decode("unicode_escape") == "\U00017000"
assert b"\\N{CJK UNIFIED IDEOGRAPH-03400}".decode("unicode_escape", "replace") == "\ufffd"
assert (unicodedata.ucd_3_2_0.decimal("²"), unicodedata.ucd_3_2_0.normalize("NFC", "\U0002f9bf")) == (2, "\u4d57")
