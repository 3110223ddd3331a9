"""The tables behind `symtable`, from the compiler's analysis of scopes."""

import os

import _syntax

DEF_GLOBAL, DEF_LOCAL, DEF_PARAM, DEF_NONLOCAL, USE = 1, 2, 4, 8, 16
DEF_FREE_CLASS, DEF_IMPORT, DEF_ANNOT, DEF_COMP_ITER, DEF_TYPE_PARAM, DEF_COMP_CELL = 64, 128, 256, 512, 1024, 2048
DEF_BOUND = DEF_LOCAL | DEF_PARAM | DEF_IMPORT
SCOPE_OFF, SCOPE_MASK = 12, 15
LOCAL, GLOBAL_EXPLICIT, GLOBAL_IMPLICIT, FREE, CELL = range(1, 6)
TYPE_FUNCTION, TYPE_CLASS, TYPE_MODULE, TYPE_ANNOTATION = range(4)
TYPE_TYPE_ALIAS, TYPE_TYPE_PARAMETERS, TYPE_TYPE_VARIABLE = range(4, 7)


class _Entry:
    def __init__(self, name: str, kind: str, line: int, nested: bool, symbols: dict[str, int]) -> None:
        self.id, self.name, self.type, self.lineno, self.nested = id(self), name, globals()[kind], line, nested
        self.symbols = symbols
        self.varnames = [name for name, flags in symbols.items() if flags & DEF_PARAM]
        self.children: list[_Entry] = []

    def __repr__(self) -> str:
        return f"<symtable entry {self.name}({self.id}), line {self.lineno}>"


def symtable(source: str | bytes, filename: str | bytes | os.PathLike, mode: str, /) -> _Entry:
    if not isinstance(mode, str):
        raise TypeError(f"symtable() argument 3 must be str, not {type(mode).__name__}")
    if mode not in ("exec", "eval", "single"):
        raise ValueError("symtable() arg 3 must be 'exec' or 'eval' or 'single'")
    entries = {}
    for number, parent, *facts in _syntax.scopes(source, os.fsdecode(filename), mode == "eval"):
        entries[number] = _Entry(*facts)
        if parent is not None:
            entries[parent].children.append(entries[number])
    return entries[0]
