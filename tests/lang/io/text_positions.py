# Every position that tell gives leads back to the same text, whatever the encoding and line endings.
import io

TEXT = "añb\r\n€\r𝄞 end\nlast"
for encoding in ("utf-8", "utf-16", "utf-8-sig"):
    for newline in (None, "", "\r\n"):
        stream = io.TextIOWrapper(io.BytesIO(TEXT.encode(encoding)), encoding, newline=newline)
        stream._CHUNK_SIZE = 3
        whole = stream.read()
        stream.seek(0)
        positions = []
        for _ in whole:
            positions.append(stream.tell())
            stream.read(1)
        for index, position in enumerate(positions):
            stream.seek(position)
            assert stream.read() == whole[index:], (encoding, newline, index)
