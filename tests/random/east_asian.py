"""Damaged and cut input for the East Asian codecs, whole and in pieces, with each kind of error handler."""

import codecs
import io

from _cases import run

ENCODINGS = """big5 big5hkscs cp932 cp949 cp950 euc_jis_2004 euc_jisx0213 euc_jp euc_kr gb18030 gb2312 gbk hz johab
    iso2022_jp iso2022_jp_1 iso2022_jp_2 iso2022_jp_2004 iso2022_jp_3 iso2022_jp_ext iso2022_kr shift_jis shift_jis_2004
    shift_jisx0213""".split()
CHARACTERS = "a~\\\n\0¥‾éÊêæɔəかカセㇷ˩˥\u0300\u0301\u0304\u030c\u309aｱ中體鬭丂俱한똠갂\u3164€Ω\U00020b9f\U0002000b😀\udc80"
PIECES = [
    *b"\x1b \x1b( \x1b$ \x1b(B \x1b(J \x1b(I \x1b(A \x1b$@ \x1b$A \x1b$B \x1b$(C \x1b$)C \x1b$(D \x1b$(O \x1b$(P".split(),
    *b"\x1b$(Q \x1b)B \x1b.A \x1b.F \x1bN \x1b&@ \x1b&@\x1b$B \x1b[0m \x0e \x0f ~ ~{ ~} ~~ 0! $w".split(),
    *b"\xa4\xd4 \xa4\xa1 \xa4\xbf \x8e \x8f \x8f\xa1 \x810 \x841\xa49 \xe32\x9a5 \x88\x62 \xae\xa1 \x87\x9f".split(),
    *(b"\n", b"~\n", b" ", b"abcdefghijklmnop"),
]
codecs.register_error("describe", lambda error: (f"<{error.start}:{error.end} {error.reason[:3]}>", error.end))
HANDLERS = ["strict", "strict", "ignore", "replace", "backslashreplace", "surrogateescape", "describe"]


def attempt(function, *args):
    try:
        return function(*args)
    except UnicodeError as error:
        return error.encoding, error.object, error.start, error.end, error.reason


def in_pieces(whole, chance):
    cuts = sorted(chance.choices(range(len(whole) + 1), k=3))
    return [whole[start:end] for start, end in zip([0, *cuts], [*cuts, len(whole)])]


def encoding_case(codec, errors, text, chance):
    encoder, results = codec.incrementalencoder(errors), [attempt(codec.encode, text, errors)]
    for index, piece in enumerate(in_pieces(text, chance)):
        results.append(attempt(encoder.encode, piece, index == 3))
        # CPython keeps the shifts of a call that failed, though their bytes are lost.
        if isinstance(results[-1], tuple):
            break
        results.append(encoder.getstate())
        encoder = codec.incrementalencoder(errors)
        encoder.setstate(results[-1])
    return text, results


def decoding_case(codec, errors, text, chance):
    data = bytearray(codec.encode(text, "ignore")[0])
    for _ in range(chance.randrange(4)):
        start = chance.randrange(len(data) + 1)
        data[start : start + chance.randrange(2)] = chance.choice([chance.choice(PIECES), chance.randbytes(1), b""])
    data = bytes(data)
    decoder, results = codec.incrementaldecoder(errors), [attempt(codec.decode, data, errors)]
    # At the end of the input, CPython's incremental decoders drop whatever this handler leaves of a cut sequence.
    if errors == "surrogateescape":
        return data, results
    for index, piece in enumerate(in_pieces(data, chance)):
        results.append(attempt(decoder.decode, piece, index == 3))
        if isinstance(results[-1], tuple):
            break
        results.append(decoder.getstate())
    reader = codec.streamreader(io.BytesIO(data), errors)
    return data, results, attempt(lambda: (reader.read(2), reader.readline(), reader.readlines()))


def make_line(chance):
    codec, errors = codecs.lookup(chance.choice(ENCODINGS)), chance.choice(HANDLERS)
    text = "".join(chance.choices(CHARACTERS, k=chance.randrange(9)))
    return ascii((codec.name, errors, chance.choice([encoding_case, decoding_case])(codec, errors, text, chance)))


run(make_line, 12)
