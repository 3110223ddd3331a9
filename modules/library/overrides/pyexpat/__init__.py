"""An XML parser with the interface of Expat, on which `xml.etree`, `xml.dom`, `xml.sax` and `plistlib` are built."""

import codecs
import operator
import re
from collections.abc import Buffer, Callable
from io import Reader

from . import errors
from . import model as model
from ._content import REMARK, START, TARGET, TOKEN, ContentReader
from ._reader import ILLEGAL, SPACE, Document, ExpatError

XML_PARAM_ENTITY_PARSING_NEVER, XML_PARAM_ENTITY_PARSING_UNLESS_STANDALONE, XML_PARAM_ENTITY_PARSING_ALWAYS = range(3)

# The release whose interface this has.
version_info = (2, 6, 0)
EXPAT_VERSION = "expat_2.6.0"
native_encoding = "UTF-8"
features = [("XML_DTD", 0), ("XML_NS", 0)]
error = ExpatError

_DECLARATION = re.compile(
    r"""<\?xml(?:\s+version\s*=\s*(["'])(?P<version>[-\w.]+)\1)?"""
    r"""(?:\s+encoding\s*=\s*(["'])(?P<encoding>[A-Za-z][-\w.]*)\3)?"""
    r"""(?:\s+standalone\s*=\s*(["'])(?P<standalone>yes|no)\5)?\s*\?>""",
    re.ASCII,
)
_BLANK = re.compile(f"{SPACE}+")


def ErrorString(code: int, /) -> str | None:
    return errors.messages.get(code)


def _encoding_of(start: bytes, chosen: str | None) -> str:
    """What the standard makes of a document's first bytes."""
    if start.startswith(codecs.BOM_UTF16_BE) or start[:1] == b"\0":
        return "utf-16-be"
    if start.startswith(codecs.BOM_UTF16_LE) or start[1:2] == b"\0":
        return "utf-16-le"
    declaration = _DECLARATION.match(start.removeprefix(codecs.BOM_UTF8).partition(b">")[0].decode("latin-1") + ">")
    return chosen or (declaration and declaration["encoding"]) or "utf-8"


class XMLParserType(ContentReader):
    """Parses one document, which may come in pieces, and calls the handlers that have been set on it."""

    def __init__(
        self, document: Document, encoding: str | None, separator: str | None, intern: dict[str, str] | None
    ) -> None:
        super().__init__(document, separator, intern)
        self._chosen_encoding = encoding
        self._decoder: codecs.IncrementalDecoder | None = None
        self._undecoded = b""
        # Each stage reads from a position, and gives where it stopped. It may choose the next stage.
        self._stage: Callable[[XMLParserType, int, bool], int] = XMLParserType._at_start
        self._first_stage = XMLParserType._in_prolog
        self._has_doctype = self._is_parsing = self._has_finished = False
        self._defers, self._stuck_at_length = True, 0

    def Parse(self, data: str | Buffer, isfinal: bool = False, /) -> int:
        """Parse the next piece of the document."""
        if self._is_parsing:
            raise RuntimeError("cannot call Parse() from within a handler")
        if self._has_finished or self.ErrorCode:
            raise self._error(errors.messages.get(self.ErrorCode, errors.XML_ERROR_FINISHED))
        text = data if isinstance(data, str) else self._decode(bytes(memoryview(data)), isfinal)
        self._document.given += len(text)
        self._is_parsing = True
        try:
            # What comes before an illegal character is still reported.
            illegal = ILLEGAL.search(text)
            self._text += text[: illegal.start()] if illegal else text
            # Trying a long token again at every piece would take quadratic time.
            if isfinal or illegal or not self._defers or len(self._text) >= 2 * self._stuck_at_length:
                self._advance(isfinal and not illegal)
            if illegal:
                raise self._error(errors.XML_ERROR_INVALID_TOKEN, len(self._text))
        except BaseException:
            self.ErrorCode = self.ErrorCode or errors.codes[errors.XML_ERROR_ABORTED]
            raise
        finally:
            self._is_parsing = False
        self._has_finished = isfinal
        self._flush()
        return 1

    def ParseFile(self, file: Reader[bytes], /) -> int:
        """Parse all of a binary file."""
        if not hasattr(file, "read"):
            raise TypeError("argument must have 'read' attribute")
        while True:
            data = file.read(1 << 16)
            if not isinstance(data, (bytes, bytearray)):
                raise TypeError(f"read() did not return a bytes object (type={type(data).__name__})")
            self.Parse(data, not data)
            if not data:
                return 1

    def _decode(self, data: bytes, is_final: bool) -> str:
        if self._decoder is None:
            data = self._undecoded = self._undecoded + data
            may_declare = b"<?xml".startswith(data.removeprefix(codecs.BOM_UTF8)[:5]) and b">" not in data
            if not is_final and (may_declare or len(data) < 3):
                return ""
            self._encoding, self._undecoded = _encoding_of(data, self._chosen_encoding), b""
            # Unlike a look-up, this refuses codecs that are not for text.
            b"<".decode(self._encoding, "ignore")
            self._encoding = codecs.lookup(self._encoding).name.removesuffix("-sig")
            if self._encoding == "utf-16":
                raise self._error(errors.XML_ERROR_INCORRECT_ENCODING)
            # Bad bytes become surrogates, which are then refused in their place.
            handling = "surrogatepass" if self._encoding.startswith("utf-16") else "surrogateescape"
            self._decoder = codecs.getincrementaldecoder(self._encoding)(handling)
        try:
            return self._decoder.decode(data, is_final)
        except UnicodeError:
            raise self._error(errors.XML_ERROR_PARTIAL_CHAR, len(self._text)) from None

    def _advance(self, is_final: bool) -> None:
        position, stage = 0, None
        while stage is not self._stage:
            stage = self._stage
            position = self._token = stage(self, position, is_final)
        if is_final and position < len(self._text):
            raise self._error(errors.XML_ERROR_UNCLOSED_TOKEN)
        if is_final and stage is not XMLParserType._in_epilog and self._first_stage is XMLParserType._in_prolog:
            raise self._error(errors.XML_ERROR_NO_ELEMENTS)
        self._locate()
        self._text, self._token, self._counted = self._text[position:], 0, 0
        self._stuck_at_length = 0 if position else len(self._text)

    def _at_start(self, position: int, is_final: bool) -> int:
        text, position = self._text, int(self._text.startswith("\ufeff"))
        if not is_final and "<?xml".startswith(text[position : position + 6]):
            return 0
        if text.startswith("<?xml", position) and text[position + 5 : position + 6] in " \t\r\n?":
            if "?>" not in text:
                return 0
            found = _DECLARATION.match(text, position)
            if not found or (not found["version"] and self._first_stage is XMLParserType._in_prolog):
                raise self._error(errors.XML_ERROR_XML_DECL, position)
            standalone = {"yes": 1, "no": 0}.get(found["standalone"], -1)
            self._document.is_standalone |= standalone == 1
            self._report(self.XmlDeclHandler, found[0], found["version"], found["encoding"], standalone)
            position = found.end()
        self._stage = self._first_stage
        return position

    def _pass_remarks(self, position: int) -> int:
        """Reads the blanks, comments and instructions that may surround the root element."""
        while token := _BLANK.match(self._text, position) or TOKEN.match(self._text, position):
            self._token = position
            if token.lastindex is None:
                self._report(None, token[0])
            elif token.lastindex == REMARK or token[TARGET]:
                self._rare_token(token)
            else:
                break
            position = token.end()
        self._token = position
        return position

    def _in_prolog(self, position: int, is_final: bool) -> int:
        while (position := self._pass_remarks(position)) < len(self._text):
            if not self._has_doctype and "<!DOCTYPE".startswith(self._text[position : position + 9]):
                if not (head := self._start_doctype(self._text, position)):
                    break
                (position, has_subset), self._has_doctype = head, True
                if not has_subset:
                    continue
                self._stage = XMLParserType._in_doctype
            elif not (token := TOKEN.match(self._text, position)):
                self._check_beginning(self._text, position, is_final)
            elif token.lastindex == START:
                self._read_outside_subset()
                self._stage = XMLParserType._in_root
            else:
                raise self._error(errors.XML_ERROR_SYNTAX)
            break
        return position

    def _in_doctype(self, position: int, is_final: bool) -> int:
        position, has_ended = self._declarations(self._text, position)
        if has_ended:
            self._stage = XMLParserType._in_prolog
        return position

    def _in_root(self, position: int, is_final: bool) -> int:
        position = self._content(self._text, position, is_final, False)
        if not self._open:
            self._stage = XMLParserType._in_epilog
        return position

    def _in_entity(self, position: int, is_final: bool) -> int:
        return self._content(self._text, position, is_final, True)

    def _in_epilog(self, position: int, is_final: bool) -> int:
        if (position := self._pass_remarks(position)) < len(self._text):
            if TOKEN.match(self._text, position):
                raise self._error(errors.XML_ERROR_JUNK_AFTER_DOC_ELEMENT)
            self._check_beginning(self._text, position, is_final)
        return position

    def ExternalEntityParserCreate(self, context: str | None, encoding: str | None = None, /) -> XMLParserType:
        """A parser with the same handlers, for the entity that `ExternalEntityRefHandler` was asked to read."""
        parser = XMLParserType(self._document, encoding, self._separator, self.intern)
        settings = "_on_text _on_other _expands_entities _buffers _buffer_size _scope _reads_parameter_entities".split()
        settings += ["namespace_prefixes", "ordered_attributes", "specified_attributes"]
        vars(parser).update((name, it) for name, it in vars(self).items() if name.endswith("Handler") or name in settings)
        parser._first_stage = XMLParserType._in_doctype if context is None else XMLParserType._in_entity
        return parser

    def GetBase(self) -> str | None:
        return self._base

    def SetBase(self, base: str, /) -> None:
        self._base = base

    def GetInputContext(self) -> bytes | None:
        """Within a handler, the input from the current token on."""
        return self._text[self._token :].encode(self._encoding, "replace") if self._is_parsing else None

    def SetParamEntityParsing(self, flag: int, /) -> int:
        self._reads_parameter_entities = flag
        return 1

    def UseForeignDTD(self, flag: bool = True, /) -> None:
        self._uses_foreign_subset = flag

    def GetReparseDeferralEnabled(self) -> bool:
        return self._defers

    def SetReparseDeferralEnabled(self, flag: bool, /) -> None:
        self._defers = bool(flag)

    def SetBillionLaughsAttackProtectionActivationThreshold(self, threshold: int, /) -> None:
        if operator.index(threshold) < 0:
            raise ValueError("Cannot convert negative int")
        self._document.amplification_threshold = threshold

    def SetBillionLaughsAttackProtectionMaximumAmplification(self, max_factor: float, /) -> None:
        if not max_factor >= 1:
            raise ExpatError("'max_factor' must be at least 1.0")
        self._document.amplification_limit = max_factor


_NEW_TABLE: dict[str, str] = {}


def ParserCreate(
    encoding: str | None = None, namespace_separator: str | None = None, intern: dict[str, str] | None = _NEW_TABLE
) -> XMLParserType:
    """A parser. With a separator, it reports each name in a namespace as the two joined by that."""
    for name, value in ("encoding", encoding), ("namespace_separator", namespace_separator):
        if not isinstance(value, str | None):
            raise TypeError(f"ParserCreate() argument '{name}' must be str or None, not {type(value).__name__}")
    if len(namespace_separator or "") > 1:
        raise ValueError("namespace_separator must be at most one character, omitted, or None")
    return XMLParserType(Document(), encoding, namespace_separator, {} if intern is _NEW_TABLE else intern)
