"""Prints properties.txt: the Unicode properties that no small crate has. Run it with CPython 3.14."""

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


def print_section(name: str, read: Callable[[str], object]) -> None:
    runs = itertools.groupby(range(sys.maxunicode + 1), lambda code: str(read(chr(code))))
    print(f"[{name}]")
    print(textwrap.fill(" ".join(f"{next(codes):x}:{value.replace(' ', ',')}" for value, codes in runs), 240))


def main() -> None:
    print(f"From the Unicode Character Database {unicodedata.unidata_version}, (c) Unicode, Inc., Unicode License v3.")
    print("Made by generate.py. Each entry gives the first code point of a run, and the value throughout that run.")
    print_section("decomposition", lambda text: "" if is_hangul(text) else unicodedata.decomposition(text))
    print_section("old assigned", lambda character: "" if OLD.category(character) == "Cn" else "1")
    print_section("old category", partial(old_change, lambda ucd, text: ucd.category(text)))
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
