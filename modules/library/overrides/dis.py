"""Shows pyweft's register bytecode, which is not CPython's. `%3` is a temporary register, and `^%3` empties it."""

import _opcode
import collections
import io
import sys
import types
from collections.abc import Iterator
from opcode import (
    EXTENDED_ARG,
    HAVE_ARGUMENT,
    hasarg,
    hasconst,
    hasexc,
    hasjabs,
    hasjrel,
    hasjump,
    hasname,
    opmap,
    opname,
)

__all__ = ["Bytecode", "Instruction", "Positions", "code_info", "dis", "disassemble", "disco", "distb"]
__all__ += ["findlinestarts", "get_instructions", "show_code"]
__all__ += ["hasarg", "hasconst", "hasexc", "hasjabs", "hasjrel", "hasjump", "hasname", "opmap", "opname"]
__all__ += ["EXTENDED_ARG", "HAVE_ARGUMENT"]

COMPILER_FLAG_NAMES = {
    0x1: "OPTIMIZED",
    0x2: "NEWLOCALS",
    0x4: "VARARGS",
    0x8: "VARKEYWORDS",
    0x10: "NESTED",
    0x20: "GENERATOR",
    0x40: "NOFREE",
    0x80: "COROUTINE",
    0x100: "ITERABLE_COROUTINE",
    0x200: "ASYNC_GENERATOR",
    0x4000000: "HAS_DOCSTRING",
    0x8000000: "METHOD",
}

_CODE_ATTRIBUTES = ("__func__", "__code__", "gi_code", "ag_code", "cr_code")
_HOLDERS = (types.FunctionType, types.MethodType, types.CodeType, classmethod, staticmethod, type)

Positions = collections.namedtuple(
    "Positions", "lineno end_lineno col_offset end_col_offset", defaults=(None, None, None, None)
)

_Instruction = collections.namedtuple(
    "_Instruction",
    "opname opcode arg argval argrepr offset starts_line line_number is_jump_target jump_target positions",
)


class Instruction(_Instruction):
    """One instruction. `arg` and `argval` give its name, or else its constant; `argrepr` shows all its fields."""

    @property
    def oparg(self) -> int | None:
        return self.arg

    @property
    def baseopname(self) -> str:
        return self.opname

    @property
    def baseopcode(self) -> int:
        return self.opcode

    @property
    def start_offset(self) -> int:
        return self.offset


def _code_of(subject: object) -> types.CodeType:
    for attribute in _CODE_ATTRIBUTES:
        subject = getattr(subject, attribute, subject)
    if isinstance(subject, str):
        try:
            return compile(subject, "<disassembly>", "eval")
        except SyntaxError:
            pass
        return compile(subject, "<disassembly>", "exec")
    if not isinstance(subject, types.CodeType):
        raise TypeError(f"don't know how to disassemble {type(subject).__name__} objects")
    return subject


def findlinestarts(code: types.CodeType) -> Iterator[tuple[int, int | None]]:
    """Give (offset, line) wherever the line changes."""
    return ((start, line) for start, _, line in code.co_lines())


def get_instructions(x: object, *, first_line: int | None = None, adaptive: bool = False) -> Iterator[Instruction]:
    """Give the instructions of code, a function or source text. Specialised forms are never shown."""
    code = _code_of(x)
    rows, names, constants = _opcode.instructions(code), code.co_names, code.co_consts
    shift = 0 if first_line is None else first_line - code.co_firstlineno
    starts, targets = dict(findlinestarts(code)), {row[-1] for row in rows}
    for index, ((opcode, text, name, constant, target), place) in enumerate(zip(rows, code.co_positions())):
        jump = None if target is None else 2 * target
        if name is not None:
            arg, value = name, names[name]
        else:
            arg, value = (target, jump) if constant is None else (constant, constants[constant])
        line = None if place[0] is None else place[0] + shift
        where = (2 * index, 2 * index in starts, line, index in targets, jump, Positions(*place))
        yield Instruction(opname[opcode], opcode, arg, value, text, *where)


def disassemble(co: types.CodeType, lasti: int = -1, *, file: io.TextIOBase | None = None) -> None:
    """Print the line, index and fields of each instruction, and mark the one at offset `lasti`."""
    for it in get_instructions(co):
        line = ("--" if it.line_number is None else it.line_number) if it.starts_line else ""
        mark = "-->" if it.offset == lasti else ">>" if it.is_jump_target else ""
        print(f"{line:>4} {mark:>3} {it.offset // 2:>4} {it.opname:<20} {it.argrepr}".rstrip(), file=file)


disco = disassemble


def distb(tb: types.TracebackType | None = None, *, file: io.TextIOBase | None = None) -> None:
    """Disassemble the code of a traceback, or where the last uncaught exception arose."""
    if tb is None:
        tb = sys.last_exc.__traceback__ if hasattr(sys, "last_exc") else None
        if tb is None:
            raise RuntimeError("no last traceback to disassemble")
        while tb.tb_next:
            tb = tb.tb_next
    disassemble(tb.tb_frame.f_code, tb.tb_lasti, file=file)


def dis(
    x: object = None,
    *,
    file: io.TextIOBase | None = None,
    depth: int | None = None,
    show_caches: bool = False,
    adaptive: bool = False,
) -> None:
    """Disassemble code, a function, source text, or all that a class or module defines. There are no caches to show."""
    if x is None:
        distb(file=file)
    elif isinstance(x, (type, types.ModuleType)):
        for name, member in sorted(vars(x).items()):
            if isinstance(member, _HOLDERS) and (
                isinstance(member, type) or hasattr(getattr(member, "__func__", member), "__code__")
            ):
                print(f"Disassembly of {name}:", file=file)
                dis(member, file=file, depth=depth)
                print(file=file)
    else:
        code = _code_of(x)
        disassemble(code, file=file)
        for inner in code.co_consts if depth is None or depth > 0 else ():
            if isinstance(inner, types.CodeType):
                print(f"\nDisassembly of {inner!r}:", file=file)
                dis(inner, file=file, depth=depth and depth - 1)


def code_info(x: object) -> str:
    """Describe a code object's signature, flags, constants and names."""
    code = _code_of(x)
    flags = ", ".join(name for bit, name in COMPILER_FLAG_NAMES.items() if code.co_flags & bit)
    facts = {
        "Name": code.co_name,
        "Filename": code.co_filename,
        "Argument count": code.co_argcount,
        "Positional-only arguments": code.co_posonlyargcount,
        "Kw-only arguments": code.co_kwonlyargcount,
        "Number of locals": code.co_nlocals,
        "Stack size": code.co_stacksize,
        "Flags": flags or "0x0",
    }
    tables = {
        "Constants": [repr(constant) for constant in code.co_consts],
        "Names": code.co_names,
        "Variable names": code.co_varnames,
        "Free variables": code.co_freevars,
        "Cell variables": code.co_cellvars,
    }
    lines = [f"{title + ':':<18} {fact}" for title, fact in facts.items()]
    for title, entries in tables.items():
        lines += [f"{title}:", *(f"{index:>4}: {entry}" for index, entry in enumerate(entries))] if entries else []
    return "\n".join(lines)


def show_code(co: object, *, file: io.TextIOBase | None = None) -> None:
    print(code_info(co), file=file)


class Bytecode:
    """The instructions of code, a function or source text."""

    def __init__(
        self, x: object, *, first_line: int | None = None, current_offset: int | None = None, show_caches: bool = False
    ) -> None:
        self.codeobj = _code_of(x)
        self.first_line = self.codeobj.co_firstlineno if first_line is None else first_line
        self.current_offset = current_offset

    def __iter__(self) -> Iterator[Instruction]:
        return get_instructions(self.codeobj, first_line=self.first_line)

    @classmethod
    def from_traceback(cls, tb: types.TracebackType) -> Bytecode:
        while tb.tb_next:
            tb = tb.tb_next
        return cls(tb.tb_frame.f_code, current_offset=tb.tb_lasti)

    def info(self) -> str:
        return code_info(self.codeobj)

    def dis(self) -> str:
        output = io.StringIO()
        disassemble(self.codeobj, -1 if self.current_offset is None else self.current_offset, file=output)
        return output.getvalue()


# `modulefinder` uses these two.
_find_imports = _opcode.imports


def _find_store_names(co: types.CodeType) -> Iterator[str]:
    return (it.argval for it in get_instructions(co) if it.opname in ("STORE_NAME", "STORE_GLOBAL"))


if __name__ == "__main__":
    import argparse

    parser = argparse.ArgumentParser(description="Show the bytecode of a Python file.")
    parser.add_argument("file")
    with open(parser.parse_args().file, "rb") as source:
        dis(compile(source.read(), source.name, "exec"))
