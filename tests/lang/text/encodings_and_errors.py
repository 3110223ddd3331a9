"""Codecs round-trip, and error handlers see the right ranges."""

import codecs

text = "a+é€😀\\"
for encoding in ("utf-8", "utf-7", "utf-16", "utf-16-be", "utf-32", "unicode-escape", "utf-8-sig"):
    data = text.encode(encoding)
    assert data.decode(encoding) == text
    assert "".join(codecs.iterdecode((bytes([byte]) for byte in data), encoding)) == text

assert "€".encode("cp1252") == b"\x80"
assert b"a\xff\xe2\x82".decode("utf-8", "replace") == "a\ufffd\ufffd"
assert b"a\xff\xe2\x82".decode("utf-8", "surrogateescape").encode("utf-8", "surrogateescape") == b"a\xff\xe2\x82"
assert "\ud800".encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass") == "\ud800"
assert "é€".encode("ascii", "namereplace") == rb"\N{LATIN SMALL LETTER E WITH ACUTE}\N{EURO SIGN}"

codecs.register_error("lang.range", lambda error: (f"<{error.start}:{error.end}>", error.end))
assert "a€€b€".encode("latin-1", "lang.range") == b"a<1:3>b<4:5>"
