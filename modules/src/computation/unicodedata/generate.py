"""Prints properties.txt: the Unicode properties that no small crate has. Run it with CPython 3.14."""

import ctypes
import itertools
import sys
import textwrap
import unicodedata
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

OLD = unicodedata.ucd_3_2_0


def is_hangul(character: str) -> bool:
    """A syllable's decomposition is computed, not stored."""
    return "\uac00" <= character <= "\ud7a3"


def numeric(database: Any, character: str) -> str:
    value = database.numeric(character, None)
    return "" if value is None else str(Fraction(value).limit_denominator(1000))


def old_change(read: Callable[[Any, str], object], character: str) -> str:
    """The value in 3.2.0 after an equals sign, where an assigned character has changed since."""
    old = read(OLD, character)
    return f"={old}" if OLD.category(character) != "Cn" and old != read(unicodedata, character) else ""


def hexadecimal(text: str) -> str:
    return " ".join(f"{ord(character):x}" for character in text)


def named_sequences() -> dict[str, str]:
    """CPython lists them only through its C interface, under private-use code points."""
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    capsule = vars(unicodedata)["_ucnhash_CAPI"]
    functions = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"unicodedata._ucnhash_CAPI")
    signature = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_uint32, ctypes.c_char_p, ctypes.c_int, ctypes.c_int)
    get_name, name = signature.from_address(functions), ctypes.create_string_buffer(256)
    names = {chr(code): name.value.decode() for code in range(0xF0000, 0xF1000) if get_name(code, name, 255, True)}
    texts = {key: (name, unicodedata.lookup(name)) for key, name in names.items()}
    return {key: f"{name}={hexadecimal(text)}" for key, (name, text) in texts.items() if len(text) > 1}


def print_section(name: str, read: Callable[[str], object]) -> None:
    runs = itertools.groupby(range(sys.maxunicode + 1), lambda code: str(read(chr(code))))
    print(f"[{name}]")
    entries = " ".join(f"{next(codes):x}:{value.replace(' ', ',')}" for value, codes in runs)
    print(textwrap.fill(entries, 240, break_on_hyphens=False))


def main() -> None:
    print(f"From the Unicode Character Database {unicodedata.unidata_version}, (c) Unicode, Inc., Unicode License v3.")
    print("Made by generate.py. Each entry gives the first code point of a run, and the value throughout that run.")
    print_section("decomposition", lambda text: "" if is_hangul(text) else unicodedata.decomposition(text))
    print_section("old assigned", lambda character: "" if OLD.category(character) == "Cn" else "1")
    print_section("old category", partial(old_change, lambda ucd, text: ucd.category(text)))
    print_section("old decimal", partial(old_change, lambda ucd, text: ucd.decimal(text, "")))
    print_section("old normal form", partial(old_change, lambda ucd, text: hexadecimal(ucd.normalize("NFD", text))))
    sequences = named_sequences()
    print_section("named sequences", lambda key: sequences.get(key, ""))
    properties: dict[str, Callable[[Any, str], object]] = {
        "bidirectional": lambda ucd, text: ucd.bidirectional(text),
        "mirrored": lambda ucd, text: ucd.mirrored(text),
        "width": lambda ucd, text: ucd.east_asian_width(text),
        "numeric": lambda ucd, text: "" if text.isdecimal() else numeric(ucd, text),
    }
    for name, read in properties.items():
        print_section(name, partial(read, unicodedata))
        print_section(f"old {name}", partial(old_change, read))


if __name__ == "__main__":
    main()
