"""Line editing, history and completion for `input`, as `pdb` and `cmd` expect.

The editor is that of the interactive prompt, so its keys are fixed: Tab completes, and init files are not read.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    type _Completer = Callable[[str, int], str | None]
    type _Hook = Callable[[], object]
    type _Path = str | bytes | os.PathLike | None

backend = "readline"


class _State:
    history: list[str] = []
    saved_length = -1
    records_input = True
    completer: _Completer | None = None
    delimiters = " \t\n`~!@#$%^&*()-=+[{]}\\|;:'\",<>/?"
    startup_hook: _Hook | None = None
    pre_input_hook: _Hook | None = None
    # Made when a line is first edited, since the editor is slow to import.
    reader: Any = None


def _make_reader() -> Any:
    from _pyrepl.completing_reader import CompletingReader
    from _pyrepl.historical_reader import HistoricalReader
    from _pyrepl.unix_console import UnixConsole

    class Reader(HistoricalReader, CompletingReader):
        assume_immutable_completions = False
        use_brackets = False

        def run_hooks(self) -> None:
            """Leaves `threading.excepthook` alone, which the prompt's editor would take over."""

        def get_stem(self) -> str:
            return get_line_buffer()[get_begidx() : get_endidx()]

        def get_completions(self, stem: str) -> list[str]:
            found: list[str] = []
            try:
                while _State.completer and isinstance(word := _State.completer(stem, len(found)), str):
                    found.append(word)
            except Exception:
                # A completer that fails must not cost the user the line.
                pass
            return sorted(set(found))

    reader = Reader(console=UnixConsole(0, 1, encoding=sys.stdin.encoding))
    reader.can_colorize = False
    return reader


def _is_at_terminal() -> bool:
    try:
        return (sys.stdin.fileno(), sys.stdout.fileno()) == (0, 1) and os.isatty(0) and os.isatty(1)
    except AttributeError, OSError, ValueError:
        return False


def _run_hooks() -> None:
    for hook in filter(None, (_State.startup_hook, _State.pre_input_hook)):
        hook()


def _edit_line(prompt: object) -> str | None:
    """What `input` gives, or `None` where there is no terminal to edit in."""
    if not _is_at_terminal():
        return None
    from _pyrepl.unix_console import InvalidTerminal

    try:
        reader = _State.reader = _State.reader or _make_reader()
    except InvalidTerminal:
        return None
    sys.stdout.flush()
    reader.ps1, reader.history = str(prompt), _State.history.copy()
    line: str = reader.readline(startup_hook=_run_hooks)
    if line and _State.records_input and _State.history[-1:] != [line]:
        add_history(line)
    return line


def parse_and_bind(string: str, /) -> None:
    """Accept a line of an init file. The keys stay as they are."""


def read_init_file(filename: _Path = None, /) -> None:
    raise OSError("pyweft's line editor reads no init files")


def get_line_buffer() -> str:
    """Give the line that is being edited."""
    return _State.reader.get_unicode() if _State.reader else ""


def insert_text(string: str, /) -> None:
    """Insert text at the cursor."""
    if _State.reader:
        _State.reader.insert(string)


def redisplay() -> None:
    """Have the line drawn again."""
    if _State.reader:
        _State.reader.dirty = True


def set_startup_hook(function: _Hook | None = None, /) -> None:
    _State.startup_hook = function


def set_pre_input_hook(function: _Hook | None = None, /) -> None:
    _State.pre_input_hook = function


def set_completer(function: _Completer | None = None, /) -> None:
    """Have Tab call `function(word, n)` for n = 0, 1, 2... until it gives no more completions."""
    if function is not None and not callable(function):
        raise TypeError("set_completer(func): argument not callable")
    _State.completer = function


def get_completer() -> _Completer | None:
    return _State.completer


def set_completer_delims(string: str, /) -> None:
    _State.delimiters = string


def get_completer_delims() -> str:
    return _State.delimiters


def get_begidx() -> int:
    """Give where the word that is being completed starts."""
    before = get_line_buffer()[: get_endidx()]
    return max(map(before.rfind, _State.delimiters), default=-1) + 1


def get_endidx() -> int:
    """Give where the word that is being completed ends."""
    return _State.reader.pos if _State.reader else 0


def set_auto_history(enabled: bool, /) -> None:
    _State.records_input = bool(enabled)


def add_history(string: str, /) -> None:
    _State.history.append(string)


def clear_history() -> None:
    _State.history.clear()


def get_current_history_length() -> int:
    return len(_State.history)


def get_history_item(index: int, /) -> str | None:
    """Give an entry, counting from 1."""
    return _State.history[index - 1] if 1 <= index <= len(_State.history) else None


def _existing(position: int) -> int:
    if position < 0:
        raise ValueError("History index cannot be negative")
    if position >= len(_State.history):
        raise ValueError(f"No history item at position {position}")
    return position


def remove_history_item(pos: int, /) -> None:
    """Remove an entry, counting from 0."""
    del _State.history[_existing(pos)]


def replace_history_item(pos: int, line: str, /) -> None:
    """Replace an entry, counting from 0."""
    _State.history[_existing(pos)] = line


def set_history_length(length: int, /) -> None:
    """Set how many entries a history file keeps. A negative number means all."""
    _State.saved_length = length


def get_history_length() -> int:
    return _State.saved_length


def _open_history(filename: _Path, mode: str) -> Any:
    path = os.path.expanduser("~/.history") if filename is None else filename
    # Typed lines may hold secrets.
    return open(
        path, mode, encoding="utf-8", errors="surrogateescape", opener=lambda name, flags: os.open(name, flags, 0o600)
    )


def _entries(filename: _Path) -> list[str]:
    with _open_history(filename, "r") as file:
        return [line.removesuffix("\n") for line in file]


def _last(count: int, entries: list[str]) -> list[str]:
    return entries if count < 0 else entries[max(len(entries) - count, 0) :]


def _save(entries: list[str], filename: _Path) -> None:
    with _open_history(filename, "w") as file:
        file.writelines(f"{entry}\n" for entry in _last(_State.saved_length, entries))


def read_history_file(filename: _Path = None, /) -> None:
    _State.history.extend(_entries(filename))


def write_history_file(filename: _Path = None, /) -> None:
    _save(_State.history, filename)


def append_history_file(nelements: int, filename: _Path = None, /) -> None:
    """Add the newest entries to a file that exists."""
    if nelements < 0:
        raise ValueError("nelements must be positive")
    _save(_entries(filename) + _last(nelements, _State.history), filename)
