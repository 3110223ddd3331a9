"""The names and numbers of pyweft's instructions, which work on registers and are not CPython's."""

import _opcode

__all__ = ["opname", "opmap", "hasarg", "hasconst", "hasexc", "hasjabs", "hasjrel", "hasjump", "hasname"]
__all__ += ["EXTENDED_ARG", "HAVE_ARGUMENT"]

# Tools look for these instructions under CPython's names.
_FAMILIAR = {
    "Enter": "RESUME",
    "Import": "IMPORT_NAME",
    "LoadSuper": "LOAD_SUPER_ATTR",
    "Loop": "JUMP_BACKWARD",
    "Return": "RETURN_VALUE",
    "Yield": "YIELD_VALUE",
}
_DEFINITIONS = _opcode.definitions()


def _shout(name: str) -> str:
    return "".join(f"_{letter}" if letter.isupper() else letter.upper() for letter in name).lstrip("_")


def _having(*wanted: str) -> list[int]:
    return [opcode for opcode, (_, fields) in enumerate(_DEFINITIONS) if any(field in fields for field in wanted)]


opname = [_FAMILIAR.get(name) or _shout(name) for name, _ in _DEFINITIONS]
# No instruction needs a prefix or lacks room for an argument, but tools read these two when they are imported.
EXTENDED_ARG, HAVE_ARGUMENT = len(opname), 0
opname.append("EXTENDED_ARG")
opmap = {name: opcode for opcode, name in enumerate(opname)}
# Any byte of `co_code` can index it.
opname += [f"<{opcode}>" for opcode in range(len(opname), 256)]
hasarg = [opcode for opcode, (_, fields) in enumerate(_DEFINITIONS) if fields]
hasconst = _having("code", "names", "from_list")
hasname = _having("name")
hasjump = hasjabs = _having("target", "head", "exit")
hasjrel: list[int] = []
hasexc: list[int] = []
