"""The interactive prompt."""

import code
import sys


class _Console(code.InteractiveConsole):
    """Prompts on standard error, as Python does when it is not at a terminal."""

    def raw_input(self, prompt: object = "") -> str:
        sys.stdout.flush()
        self.write(str(prompt))
        sys.stderr.flush()
        line = sys.stdin.readline()
        if not line:
            raise EOFError
        return line.removesuffix("\n")


def run_startup_file(path: str, namespace: dict[str, object]) -> None:
    try:
        with open(path, "rb") as file:
            exec(compile(file.read(), path, "exec"), namespace)
    except Exception as error:
        sys.excepthook(type(error), error, error.__traceback__.tb_next)


def interact(namespace: dict[str, object]) -> None:
    _Console(namespace, "<stdin>").interact(banner="", exitmsg="")
