# Each member of a family has its own repertoire, and a character may be cut between two reads.
import codecs
import io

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

print("髙−".encode("cp932").hex(), "é".encode("euc_jp").hex(), "똠".encode("euc_kr").hex())  # prints: eee0817c 8fabb1 a4d4a4a8a4c7a4b1
try:
    codecs.getreader("shift_jis")(io.BytesIO(b"a\x82")).read()
except UnicodeDecodeError as error:
    print(error.reason)  # prints: incomplete multibyte sequence

# A file in an encoding with shifts can be read again from any line.
with io.TextIOWrapper(io.BytesIO(), "iso2022_jp") as file:
    file.write("一行\n二行\n")
    file.seek(0)
    file.read(1)
    place = file.tell()
    assert file.read() == "行\n二行\n" and file.seek(place) == place and file.read() == "行\n二行\n"

# The shift of a call that fails is lost with its output, so the next call writes it again.
encoder = codecs.getincrementalencoder("iso2022_jp")()
try:
    encoder.encode("一\udc80")
except UnicodeEncodeError:
    print(encoder.encode("一", True).decode("iso2022_jp"))  # prints: 一
