"""The tokenizer behind `tokenize`, on top of the compiler's. It reads all lines before it gives the first token."""

import token

import _syntax

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

type _ReadLine = Callable[[], str | bytes]
type _Token = tuple[int, str, tuple[int, int], tuple[int, int], str]


def _read_all(readline: _ReadLine, encoding: str | None) -> tuple[str, Exception | None]:
    """Give the text, and any error that cut it short."""
    lines: list[str] = []
    try:
        while True:
            line = readline()
            if not isinstance(line, str if encoding is None else bytes):
                raise TypeError(f"readline() returned a non-{'string' if encoding is None else 'bytes'} object")
            if not line:
                break
            # Each call gives one line, whether or not it keeps the line break.
            if lines and not lines[-1].endswith("\n"):
                lines.append("\n")
            lines.append(line if isinstance(line, str) else line.decode(encoding or "utf-8", "replace"))
    except StopIteration:
        pass
    except Exception as error:
        return "".join(lines), error
    return "".join(lines), None


def _tokens(readline: _ReadLine, encoding: str | None, extra_tokens: bool) -> Iterator[_Token]:
    text, read_error = _read_all(readline, encoding)
    tokens, error = _syntax.tokens(text, extra_tokens)
    line, line_start, scanned = 1, 0, 0
    for kind, start, end in tokens:
        if start == len(text) and read_error:
            break
        if not extra_tokens and kind in ("COMMENT", "NL"):
            continue
        string = text[start:end]
        line += text.count("\n", scanned, start)
        line_start = text.rfind("\n", scanned, start) + 1 or line_start
        scanned = start
        first, last = (line, start - line_start), (line, end - line_start)
        is_break = kind in ("NEWLINE", "NL")
        if "\n" in string and not is_break:
            last = (line + string.count("\n"), len(string) - string.rindex("\n") - 1)
        source = text[line_start : text.find("\n", start if is_break else end) + 1 or len(text)]
        if kind == "NEWLINE" and not extra_tokens:
            string, last = "", first
        elif is_break and not string:
            last = (line, first[1] + 1)
        elif kind in ("DEDENT", "ENDMARKER") and start == len(text):
            first = last = (line + (start > line_start), 0)
            source = ""
        if not extra_tokens and kind in ("INDENT", "DEDENT", "ENDMARKER"):
            string = ""
            first = last = (line - (start == line_start == len(text) > 0), -1)
        exact = token.EXACT_TOKEN_TYPES.get(string, token.OP) if kind == "OP" and not extra_tokens else None
        yield exact or getattr(token, kind), string, first, last, source
    if read_error or error:
        raise read_error or error


class TokenizerIter:
    def __init__(self, readline: _ReadLine, /, *, extra_tokens: bool, encoding: str | None = None) -> None:
        self._tokens = _tokens(readline, encoding, extra_tokens)

    def __iter__(self) -> TokenizerIter:
        return self

    def __next__(self) -> _Token:
        return next(self._tokens)
