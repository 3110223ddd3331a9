# Archives stay inside their destination, lose no member, and expand no further than they are read.
import io
import os
import pathlib
import struct
import tarfile
import tempfile
import zipfile


def member(name, kind=tarfile.REGTYPE, target=""):
    info = tarfile.TarInfo(name)
    info.type, info.linkname = kind, target
    return info


def extract(members, folder, kind):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for info in members:
            tar.addfile(info, io.BytesIO())
    archive.seek(0)
    with tarfile.open(fileobj=archive, mode="r|") as tar:
        tar.extractall(folder / "out", filter=kind)


for kind in ("data", "tar"):
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        extract([member("../beside/../out/file")], folder, kind)
        assert os.listdir(folder) == ["out"] and os.listdir(folder / "out") == ["file"]

with tempfile.TemporaryDirectory() as name:
    folder = pathlib.Path(name)
    links = [member("deep/soft", tarfile.SYMTYPE, "../file"), member("hard", tarfile.LNKTYPE, "deep/soft")]
    extract([member("file"), *links, member("file", tarfile.LNKTYPE, "file")], folder, "data")
    assert not (folder / "out/hard").is_symlink() and (folder / "out/hard").samefile(folder / "out/file")

# A sparse file as GNU tar stores one that is too large for the header's own field.
stored = b"1\n4096\n4\n".ljust(512, b"\0") + b"data"
sparse = member("holes")
sparse.size = len(stored)
sparse.pax_headers = {"GNU.sparse.major": "1", "GNU.sparse.minor": "0", "size": "516", "GNU.sparse.realsize": "4100"}
archive = io.BytesIO()
with tarfile.open(fileobj=archive, mode="w") as tar:
    tar.addfile(sparse, io.BytesIO(stored))
    tar.addfile(member("after"))
archive.seek(0)
with tarfile.open(fileobj=archive) as tar:
    assert tar.getnames() == ["holes", "after"]
    assert tar.extractfile("holes").read() == bytes(4096) + b"data"


class Measured:
    """Records the most that a decompressor has given at once."""

    def __init__(self, file):
        self.inner, self.most = file._decompressor, 0
        file._decompressor = self

    def __getattr__(self, name):
        return getattr(self.inner, name)

    def decompress(self, *args):
        output = self.inner.decompress(*args)
        self.most = max(self.most, len(output))
        return output


content = b"0123456789" * 20_000
for method in (zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", method) as writer:
        writer.writestr("big", content)
    with zipfile.ZipFile(archive) as reader, reader.open("big") as file:
        measured = Measured(file)
        assert b"".join(iter(lambda file=file: file.read(3000), b"")) == content
        assert measured.most <= 4096, (method, measured.most)

    understated = archive.getvalue().replace(struct.pack("<I", len(content)), struct.pack("<I", 10))
    with zipfile.ZipFile(io.BytesIO(understated)) as reader, reader.open("big") as file:
        measured = Measured(file)
        try:
            file.read()
        except zipfile.BadZipFile:
            assert measured.most <= 4096, (method, measured.most)
        else:
            raise AssertionError("the wrong size went unnoticed")
