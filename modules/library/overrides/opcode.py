"""The names and numbers of pyweft's instructions, which work on registers and are not CPython's."""

import _opcode

__all__ = ["opname", "opmap", "hasarg", "hasconst", "hasexc", "hasjabs", "hasjrel", "hasjump", "hasname"]

# Tools look for these instructions under CPython's names.
_FAMILIAR = {"Enter": "RESUME", "LoadSuper": "LOAD_SUPER_ATTR", "Import": "IMPORT_NAME"}
_DEFINITIONS = _opcode.definitions()


def _shout(name: str) -> str:
    return "".join(f"_{letter}" if letter.isupper() else letter.upper() for letter in name).lstrip("_")


def _having(*wanted: str) -> list[int]:
    return [opcode for opcode, (_, fields) in enumerate(_DEFINITIONS) if any(field in fields for field in wanted)]


opname = [_FAMILIAR.get(name) or _shout(name) for name, _ in _DEFINITIONS]
opmap = {name: opcode for opcode, name in enumerate(opname)}
hasarg = [opcode for opcode, (_, fields) in enumerate(_DEFINITIONS) if fields]
hasconst = _having("code", "names", "from_list")
hasname = _having("name")
hasjump = hasjabs = _having("target", "head", "exit")
hasjrel: list[int] = []
hasexc: list[int] = []
