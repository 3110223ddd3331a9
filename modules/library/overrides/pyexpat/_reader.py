"""What every part of the parser shares: the place in the document, the handlers, and references to entities."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from . import errors

SPACE = r"[ \t\r\n]"
# Every character beyond Latin-1 counts as a letter, as nearly all do in XML.
NAME_PART = r"[^\0-,/;-@\[-^`{-\xb6\xb8-\xbf\xd7\xf7]"
NAME = rf"(?![-.0-9\xb7]){NAME_PART}++"
REFERENCE = rf"&(#[0-9]+|#x[0-9a-fA-F]+|{NAME});"
COMMENT = r"<!--((?:[^-]++|-(?!-))*+)-->"
INSTRUCTION = rf"<\?({NAME})(?:{SPACE}++(.*?))?\?>"
ILLEGAL = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
PREDEFINED = {"amp": "&", "apos": "'", "gt": ">", "lt": "<", "quot": '"'}

_REFERENCE_OR_STRAY = re.compile(rf"{REFERENCE}|[&<]")
_SPACES = str.maketrans("\t\r\n", "   ")

type Handler = Callable[..., object] | None


class ExpatError(Exception):
    __module__ = "xml.parsers.expat"
    code: int
    lineno: int
    offset: int


class Entity:
    def __init__(self, text: str | None, place: tuple[str | None, ...], notation: str | None) -> None:
        # The place of an external one is its base, its system id and its public id.
        self.text, self.place, self.notation = text, place, notation
        self.is_open = False


class Document:
    """What a parser shares with those that read its external entities."""

    def __init__(self) -> None:
        # Parameter entities have a percent sign before their names.
        self.entities: dict[str, Entity] = {}
        # By element and attribute: whether its spaces collapse, and its default.
        self.attributes: dict[str, dict[str, tuple[bool, str | None]]] = {}
        self.is_standalone = self.has_outside_declarations = self.skips_declarations = False
        self.given = self.expanded = 0
        self.amplification_limit, self.amplification_threshold = 100.0, 8 << 20


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


class Reader:
    AttlistDeclHandler: Handler = None
    CommentHandler: Handler = None
    ElementDeclHandler: Handler = None
    EndCdataSectionHandler: Handler = None
    EndDoctypeDeclHandler: Handler = None
    EndElementHandler: Handler = None
    EndNamespaceDeclHandler: Handler = None
    EntityDeclHandler: Handler = None
    ExternalEntityRefHandler: Handler = None
    NotStandaloneHandler: Handler = None
    NotationDeclHandler: Handler = None
    ProcessingInstructionHandler: Handler = None
    SkippedEntityHandler: Handler = None
    StartCdataSectionHandler: Handler = None
    StartDoctypeDeclHandler: Handler = None
    StartElementHandler: Handler = None
    StartNamespaceDeclHandler: Handler = None
    UnparsedEntityDeclHandler: Handler = None
    XmlDeclHandler: Handler = None

    def __init__(self, document: Document) -> None:
        self._document = document
        self._base: str | None = None
        self._on_text: Handler = None
        self._on_other: Handler = None
        self._expands_entities = True
        # The text that is being parsed, and where its current token starts. Neither moves within an entity.
        self._text, self._token, self._entity_depth = "", 0, 0
        # The line, column and byte at `_counted` in that text.
        self._counted, self._place, self._encoding = 0, (1, 0, 0), "utf-8"
        self._buffer: list[str] = []
        self._buffers, self._buffer_size, self.buffer_used = False, 8192, 0
        self.ErrorCode = 0

    def _locate(self) -> tuple[int, int, int]:
        line, column, byte = self._place
        passed = self._text[self._counted : self._token]
        lines = unix_lines(passed)
        column = len(lines) - lines.rindex("\n") - 1 if "\n" in lines else column + len(lines)
        self._place = line + lines.count("\n"), column, byte + len(passed.encode(self._encoding, "replace"))
        self._counted = self._token
        return self._place

    CurrentLineNumber = ErrorLineNumber = property(lambda self: self._locate()[0])
    CurrentColumnNumber = ErrorColumnNumber = property(lambda self: self._locate()[1])
    CurrentByteIndex = ErrorByteIndex = property(lambda self: self._locate()[2])

    def _error(self, message: str, position: int | None = None) -> ExpatError:
        if position is not None and not self._entity_depth:
            self._token = position
        line, column, _ = self._locate()
        error = ExpatError(f"{message}: line {line}, column {column}")
        self.ErrorCode = error.code = errors.codes[message]
        error.lineno, error.offset = line, column
        return error

    @property
    def CharacterDataHandler(self) -> Handler:
        return self._on_text

    @CharacterDataHandler.setter
    def CharacterDataHandler(self, handler: Handler) -> None:
        self._flush()
        self._on_text = handler

    @property
    def DefaultHandler(self) -> Handler:
        return None if self._expands_entities else self._on_other

    @DefaultHandler.setter
    def DefaultHandler(self, handler: Handler) -> None:
        self._on_other, self._expands_entities = handler, handler is None

    @property
    def DefaultHandlerExpand(self) -> Handler:
        return self._on_other if self._expands_entities else None

    @DefaultHandlerExpand.setter
    def DefaultHandlerExpand(self, handler: Handler) -> None:
        self._on_other, self._expands_entities = handler, True

    @property
    def buffer_text(self) -> bool:
        return self._buffers

    @buffer_text.setter
    def buffer_text(self, buffers: object) -> None:
        if not buffers:
            self._flush()
        self._buffers = bool(buffers)

    @property
    def buffer_size(self) -> int:
        return self._buffer_size

    @buffer_size.setter
    def buffer_size(self, size: int) -> None:
        if not isinstance(size, int):
            raise TypeError("buffer_size must be an integer")
        if not 0 < size < 1 << 31:
            raise ValueError("buffer_size must be greater than zero, and fit in 31 bits")
        if size != self._buffer_size:
            self._flush()
        self._buffer_size = size

    def _flush(self) -> None:
        if self._buffer:
            text, self._buffer, self.buffer_used = "".join(self._buffer), [], 0
            if self._on_text:
                self._on_text(text)

    def _report(self, handler: Handler, source: str, *arguments: object) -> None:
        """Calls the handler. Without one, the source goes to the default handler."""
        if handler:
            self._flush()
            handler(*arguments)
        elif source and self._on_other:
            self._flush()
            self._on_other(source)

    def _characters(self, text: str, source: str) -> None:
        if not self._on_text:
            self._report(None, source)
        elif self._buffers:
            if self.buffer_used + len(text) > self._buffer_size:
                self._flush()
            self._buffer.append(text)
            self.buffer_used += len(text)
        else:
            # Expat gives each line break by itself, and programs have come to rely on that.
            for piece in re.findall("\n|[^\n]+", text) if "\n" in text else (text,):
                self._report(self._on_text, "", piece)

    def _instruction(self, source: str, target: str, data: str | None) -> None:
        if target.lower() == "xml":
            raise self._error(errors.XML_ERROR_MISPLACED_XML_PI)
        self._report(self.ProcessingInstructionHandler, source, target, unix_lines(data or ""))

    def _character(self, reference: str) -> str:
        digits, base = (reference[2:], 16) if reference[1] == "x" else (reference[1:], 10)
        code = int(digits.lstrip("0")[:8] or "0", base)
        if code > sys.maxunicode or ILLEGAL.match(chr(code)):
            raise self._error(errors.XML_ERROR_BAD_CHAR_REF)
        return chr(code)

    def _find_entity(self, name: str) -> Entity | None:
        """`None` for one that may have been declared in a part that was not read."""
        document = self._document
        entity = document.entities.get(name)
        if entity is None and (document.is_standalone or not document.has_outside_declarations):
            raise self._error(errors.XML_ERROR_UNDEFINED_ENTITY)
        if entity and entity.notation:
            raise self._error(errors.XML_ERROR_BINARY_ENTITY_REF)
        return entity

    @contextmanager
    def _inside(self, entity: Entity) -> Iterator[str]:
        document = self._document
        if entity.is_open:
            raise self._error(errors.XML_ERROR_RECURSIVE_ENTITY_REF)
        document.expanded += len(entity.text or "")
        allowed = max(document.amplification_threshold, document.amplification_limit * document.given)
        if document.given + document.expanded > allowed:
            raise self._error(errors.XML_ERROR_AMPLIFICATION_LIMIT_BREACH)
        entity.is_open = True
        self._entity_depth += 1
        try:
            yield entity.text or ""
        finally:
            entity.is_open = False
            self._entity_depth -= 1

    def _read_external(self, context: str | None, entity: Entity) -> bool:
        """Whether there is a handler to read it."""
        if not self.ExternalEntityRefHandler:
            return False
        self._flush()
        with self._inside(entity):
            if not self.ExternalEntityRefHandler(context, *entity.place):
                raise self._error(errors.XML_ERROR_EXTERNAL_ENTITY_HANDLING)
        return True

    def _attribute_value(self, literal: str) -> str:
        if not literal.isprintable():
            literal = (literal if self._entity_depth else unix_lines(literal)).translate(_SPACES)
        return _REFERENCE_OR_STRAY.sub(self._in_attribute, literal) if "&" in literal or "<" in literal else literal

    def _in_attribute(self, reference: re.Match[str]) -> str:
        if not (name := reference[1]):
            raise self._error(errors.XML_ERROR_INVALID_TOKEN)
        if name[0] == "#" or name in PREDEFINED:
            return PREDEFINED.get(name) or self._character(name)
        if not (entity := self._find_entity(name)):
            return ""
        if entity.text is None:
            raise self._error(errors.XML_ERROR_ATTRIBUTE_EXTERNAL_ENTITY_REF)
        with self._inside(entity) as text:
            return self._attribute_value(text)
