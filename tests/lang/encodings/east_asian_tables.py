# The characters of the first plane, some of the third, and pairs of bytes, as CPython 3.14 treats them.
import zlib

characters = " ".join(map(chr, [*range(0x10000), *range(0x20000, 0x2A6E0, 7)]))
pairs = b"".join(bytes([first, second, 10]) for first in range(0x80, 0x100) for second in range(0x20, 0x100))
for encoding in "big5hkscs cp932 cp950 euc_jis_2004 euc_kr gb18030 hz iso2022_jp_2 johab".split():
    written = characters.encode(encoding, "ignore")
    read = (written + pairs).decode(encoding, "replace")
    print(encoding, zlib.crc32(written), zlib.crc32(read.encode()))
