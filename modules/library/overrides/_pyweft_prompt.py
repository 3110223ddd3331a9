"""The interactive prompt: the library's line editor at a terminal, and a plain one elsewhere."""

import code
import linecache
import os
import sys
from types import CodeType


class _PlainConsole(code.InteractiveConsole):
    """Prompts on standard error, so that standard output holds only results."""

    def runcode(self, code: CodeType) -> None:
        linecache._register_code(code, "\n".join([*self.buffer, ""]), self.filename)  # type: ignore[attr-defined]
        super().runcode(code)

    def raw_input(self, prompt: object = "") -> str:
        sys.stdout.flush()
        print(prompt, end="", file=sys.stderr, flush=True)
        try:
            line = sys.stdin.readline()
        except (OSError, ValueError) as error:
            # The program has closed its input.
            raise EOFError from error
        if not line:
            raise EOFError
        if not line.endswith("\n"):
            print(file=sys.stderr)
        return line.removesuffix("\n")


def _setting(name: str) -> str | None:
    return None if sys.flags.ignore_environment else os.getenv(name)


def run_startup_file() -> None:
    if not (path := _setting("PYTHONSTARTUP")):
        return
    try:
        with open(path, "rb") as file:
            exec(compile(file.read(), path, "exec"), vars(sys.modules["__main__"]))
    except Exception as error:
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error, error.__traceback__)


def interact() -> None:
    main = sys.modules["__main__"]
    if os.isatty(0) and os.isatty(1) and not _setting("PYTHON_BASIC_REPL"):
        import site
        from _pyrepl.main import CAN_USE_PYREPL, interactive_console

        if CAN_USE_PYREPL:
            site.register_readline()
            interactive_console(main)
            return
    _PlainConsole(vars(main), "<stdin>").interact(banner="", exitmsg="")
