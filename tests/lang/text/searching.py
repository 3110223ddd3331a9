"""Searches count characters, not bytes, and find matches that straddle the pauses for polling."""

text = "añb€c😀d" * 40
assert text.find("😀", 100) == 103
assert text.rfind("€", 0, -10) == 269
assert text.count("") == 281
assert text.startswith(("x", "c😀"), 4)
assert "".find("", 1) == -1

for kind in (bytes, bytearray):
    for gap in range((1 << 18) - 4, (1 << 18) + 8):
        data = kind(b"." * gap + b"needle" + b"." * gap)
        assert data.find(b"needle") == data.rfind(b"needle") == gap
        assert data.count(b"needle") == 1
        assert [len(part) for part in data.rsplit(b"needle")] == [gap, gap]
