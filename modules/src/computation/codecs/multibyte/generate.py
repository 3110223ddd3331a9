"""Prints tables.txt: the East Asian mappings, as CPython's codecs show them. Run it with CPython 3.14.

A section starts with the tables that share it, in brackets. Each of its lines has a kind, a hexadecimal code, and the
values of that code and the ones after it:

    =  the code and the text stand for each other      w  the width of a sequence that starts with this byte
    <  the code is read as the text                    x  the length of the error that this code is
    >  the text is written as the code                 n  the text of GB 18030's four-byte sequence with this number

A code is one byte or two. EUC's three bytes are coded as their last two, without the highest bit. A value is a
hexadecimal number, a range `first-last`, two code points `first+second`, or a run of ideographs as they are.
"""

import itertools
import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterator

STATELESS = """big5 big5hkscs cp932 cp949 cp950 euc_jis_2004 euc_jisx0213 euc_jp euc_kr gb18030 gb2312 gbk johab shift_jis
    shift_jis_2004 shift_jisx0213""".split()
# Each character set of ISO 2022: its escape sequence, the codecs that use it, and the bits that make its codes EUC's.
CHARSETS = {
    "jisx0201_roman": (b"(J", "jp_ext", 0),
    "jisx0201_kana": (b"(I", "jp_ext", 0),
    "jisx0208": (b"$B", "jp", 0x8080),
    "jisx0212": (b"$(D", "jp_1", 0x80),
    "jisx0213_2000_1": (b"$(O", "jp_3", 0x8080),
    "jisx0213_2000_2": (b"$(P", "jp_3", 0x80),
    "jisx0213_2004_1": (b"$(Q", "jp_2004", 0x8080),
    "jisx0213_2004_2": (b"$(P", "jp_2004", 0x80),
    "ksx1001": (b"$(C", "jp_2 kr", 0x8080),
    "gb2312_1980": (b"$(A", "jp_2", 0x8080),
}
# The codecs have nothing beyond the third plane, except in GB 18030's four-byte sequences.
CHARACTERS = [chr(code) for code in range(0x30000)]

type Mappings = set[tuple[int, str]]
type Entry = tuple[str, int, str]


def read(sequence: bytes, encoding: str) -> str | UnicodeDecodeError:
    try:
        return sequence.decode(encoding)
    except UnicodeDecodeError as error:
        return error


def code_of(sequence: bytes) -> int:
    return int.from_bytes(sequence[-2:]) & (0x7FFF if len(sequence) == 3 else 0xFFFF)


def paired(reads: Mappings, writes: Mappings) -> Iterator[Entry]:
    for kind, mappings in ("=", reads & writes), ("<", reads - writes), (">", writes - reads):
        yield from ((kind, code, text) for code, text in mappings)


def texts_of(reads: Mappings) -> list[str]:
    return CHARACTERS + [text for _, text in reads if len(text) == 2]


def is_cut_short(sequence: bytes, encoding: str) -> bool:
    result = read(sequence, encoding)
    return not isinstance(result, str) and result.reason.startswith("incomplete")


def stateless(encoding: str) -> Iterator[Entry]:
    reads: Mappings = set()
    for first in range(256):
        start = bytes([first])
        width = 1 if not is_cut_short(start, encoding) else 3 if is_cut_short(start + b"\xa1", encoding) else 2
        if width > 1:
            yield "w", first, chr(width)
        for rest in itertools.product(range(0x80 if width == 3 else 0, 256), repeat=width - 1):
            sequence = start + bytes(rest)
            if isinstance(result := read(sequence, encoding), str):
                reads.add((code_of(sequence), result))
            elif result.end > 1 and result.reason.startswith("illegal"):
                yield "x", code_of(sequence), chr(result.end)
    written = ((text.encode(encoding, "ignore"), text) for text in texts_of(reads))
    yield from paired(reads, {(code_of(sequence), text) for sequence, text in written if 0 < len(sequence) < 4})


def charset(escape: bytes, variants: str, high_bits: int) -> Iterator[Entry]:
    encodings = [f"iso2022_{variant}" for variant in variants.split()]
    sequences = map(bytes, itertools.product(range(0x20, 0x80), repeat=2 if high_bits else 1))
    results = ((code_of(sequence), read(b"\x1b" + escape + sequence, encodings[0])) for sequence in sequences)
    reads = {(code | high_bits, text) for code, text in results if isinstance(text, str)}
    # A codec writes a character with the first set that has it, so the other sets need not be able to.
    pattern = re.compile(b"\x1b(?:%b|%b\x0e)([ -\x7f]{1,2})(?:\x1b\\(B|\x0f)" % (
        re.escape(escape), re.escape(escape.replace(b"(", b")"))))  # fmt: skip
    writes: Mappings = set()
    for encoding, text in itertools.product(encodings, texts_of(reads)):
        if found := pattern.fullmatch(text.encode(encoding, "ignore")):
            writes.add((code_of(found[1]) | high_bits, text))
    return paired(reads, writes)


def upper_half(final: bytes) -> Iterator[Entry]:
    """A set that ISO-2022-JP-2 reads one byte of, after a single shift."""
    results = ((byte, read(b"\x1b." + final + b"\x1bN" + bytes([byte]), "iso2022_jp_2")) for byte in range(256))
    return (("<", byte, text) for byte, text in results if isinstance(text, str))


def four_byte_sequences() -> Iterator[Entry]:
    for character in map(chr, range(sys.maxunicode + 1)):
        if len(sequence := character.encode("gb18030", "ignore")) == 4:
            first, second, third, fourth = sequence
            yield "n", (((first - 0x81) * 10 + second - 0x30) * 126 + third - 0x81) * 10 + fourth - 0x30, character


def is_ideograph(text: str) -> bool:
    """Whether it is a character that no editor normalises."""
    return len(text) == 1 and unicodedata.name(text, "").startswith("CJK UNIFIED")


def spelled(texts: list[str]) -> str:
    words = []
    for _, run in itertools.groupby(enumerate(texts), lambda it: ord(it[1]) - it[0] if len(it[1]) == 1 else it):
        first, *others = (text for _, text in run)
        if is_ideograph(first) and len(others) < 4 and all(map(is_ideograph, others)):
            words.append(first + "".join(others))
        else:
            words.append("+".join(f"{ord(part):x}" for part in first) + (f"-{ord(others[-1]):x}" if others else ""))
    return re.sub("(?<=[^ -~]) (?=[^ -~])", "", " ".join(words))


def main() -> None:
    tables = {encoding: stateless(encoding) for encoding in STATELESS}
    tables |= {name: charset(*description) for name, description in CHARSETS.items()}
    tables |= {"iso8859_1": upper_half(b"A"), "iso8859_7": upper_half(b"F")}
    tables["gb18030"] = itertools.chain(tables["gb18030"], four_byte_sequences())
    owners = defaultdict(list)
    for name, entries in tables.items():
        for entry in entries:
            owners[entry].append(name)
    sections = defaultdict(list)
    for entry, names in owners.items():
        sections[" ".join(names)].append(entry)

    print("# The mappings of CPython's CJK codecs, which Hye-Shik Chang compiled from the tables of the Unicode")
    print("# Consortium, national standards bodies and vendors. Made by generate.py, which describes the format.")
    for heading, section in sorted(sections.items()):
        print(f"[{heading}]")
        for _, run in itertools.groupby(enumerate(sorted(section)), lambda it: (it[1][0], it[1][1] - it[0])):
            line = [entry for _, entry in run]
            print(f"{line[0][0]} {line[0][1]:x} {spelled([text for _, _, text in line])}")


if __name__ == "__main__":
    main()
