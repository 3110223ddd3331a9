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
