# Each member of a family has its own repertoire, and a character may be cut between two reads.
import codecs

for text, encoding in ("中文", "gbk"), ("😀", "gb18030"), ("〜ｱ", "shift_jis"), ("①", "cp932"), ("한", "euc_kr"), ("體", "big5"):
    saved = text.encode(encoding)
    assert "".join(codecs.iterdecode([bytes([byte]) for byte in saved], encoding)) == text
    print(saved.hex())
# prints: d6d0cec4
# prints: 9439fc36
# prints: 8160b1
# prints: 8740
# prints: c7d1
# prints: c5e9

print("體".encode("gb2312", "replace"), "①".encode("shift_jis", "replace"))  # prints: b'?' b'?'
print(ascii(b"\x81 a\xd6".decode("gbk", "replace")))  # prints: '\ufffd a\ufffd'
exec("# coding: gbk\nprint('中')".encode("gbk"))  # prints: 中
