"""Elements, their attributes and namespaces, and the text between them."""

import re

from . import errors
from ._doctype import DoctypeReader, collapsed
from ._reader import COMMENT, INSTRUCTION, NAME, PREDEFINED, REFERENCE, SPACE, Document, unix_lines

XML_NAMESPACE = "http://www.w3.org/XML/1998/namespace"
XMLNS_NAMESPACE = "http://www.w3.org/2000/xmlns/"

_ATTRIBUTES = rf"""(?:{SPACE}++{NAME}{SPACE}*+={SPACE}*+(?:"[^<"]*+"|'[^<']*+'))*+"""
_ATTRIBUTE = re.compile(r"""([^ \t\r\n=]++)[^"']++(?:"([^"]*+)"|'([^']*+)')""")

# The number of the last group that matched tells the kind of token.
TOKEN = re.compile(
    rf"([^<&]++)|<({NAME})({_ATTRIBUTES}){SPACE}*+(/?)>|</({NAME}){SPACE}*+>|{REFERENCE}|<!\[CDATA\[(.*?)\]\]>"
    rf"|{COMMENT}|{INSTRUCTION}",
    re.DOTALL,
)
TEXT, START, END, ENTITY, SECTION, REMARK, TARGET, DATA = 1, 4, 5, 6, 7, 8, 9, 10

# As much as could be the beginning of a token.
_BEGINNING = (
    r"(?s)<!\[CDATA\[.*|<!\[C?D?A?T?A?|<!--(?:[^-]++|-(?!-))*+-{0,2}|<!-?"
    rf"|<\?(?:{NAME}(?:{SPACE}.*|\?)?)?|</(?:{NAME}{SPACE}*)?|&(?:#x[0-9a-fA-F]*|#[0-9]*|{NAME})?"
    rf"""|<(?:{NAME}{_ATTRIBUTES}(?:{SPACE}+{NAME}{SPACE}*(?:={SPACE}*(?:"[^<"]*|'[^<']*)?)?|{SPACE}*/?))?"""
)

# Namespaces by prefix. The default one's is `None`.
type _Scope = dict[str | None, str | None]


class ContentReader(DoctypeReader):
    namespace_prefixes = ordered_attributes = specified_attributes = False

    def __init__(self, document: Document, separator: str | None, intern: dict[str, str] | None) -> None:
        super().__init__(document)
        self._separator, self.intern = separator, intern
        self._scope: _Scope = {"xml": XML_NAMESPACE}
        # Each open element's name as written and as reported, the scope around it, and the prefixes that it declares.
        self._open: list[tuple[str, str, _Scope, list[str | None]]] = []

    def _check_beginning(self, text: str, position: int, is_final: bool) -> None:
        """Raises unless more text could make a token of the rest."""
        beginning = re.compile(_BEGINNING).match(text, position)
        if (end := beginning.end() if beginning else position) < len(text):
            raise self._error(errors.XML_ERROR_INVALID_TOKEN, end)
        if is_final and text.startswith("<![CDATA[", position):
            raise self._error(errors.XML_ERROR_UNCLOSED_CDATA_SECTION, end)
        if is_final:
            raise self._error(errors.XML_ERROR_UNCLOSED_TOKEN, position)

    def _content(self, text: str, position: int, is_final: bool, is_entity: bool) -> int:
        """Reads whole tokens, until the root element ends, and gives where it stopped."""
        is_outermost, floor = not self._entity_depth, len(self._open) if self._entity_depth else 0
        while token := TOKEN.match(text, position):
            if is_outermost:
                self._token = position
            kind, source = token.lastindex, token[0]
            if kind == TEXT:
                if not is_final and token.end() == len(text) and source[-1] in "]\r":
                    # The next piece may finish a line break, or the forbidden "]]>".
                    if not (source := source.rstrip("]\r")):
                        return position
                if "]]>" in source:
                    raise self._error(errors.XML_ERROR_INVALID_TOKEN, position + source.index("]]>") + 2)
                self._characters(unix_lines(source) if is_outermost else source, source)
            elif kind == START:
                self._start_element(token)
                if token[START]:
                    self._token = token.end() if is_outermost else self._token
                    self._end_element("")
            elif kind == END:
                if len(self._open) == floor:
                    raise self._error(errors.XML_ERROR_ASYNC_ENTITY)
                if token[END] != self._open[-1][0]:
                    raise self._error(errors.XML_ERROR_TAG_MISMATCH, position + len("</"))
                self._end_element(source)
            else:
                self._rare_token(token)
            position += len(source)
            if not self._open and not is_entity:
                return position
        if position < len(text):
            self._check_beginning(text, position, is_final)
        if is_final and is_entity and len(self._open) > floor:
            raise self._error(errors.XML_ERROR_ASYNC_ENTITY, position)
        return position

    def _rare_token(self, token: re.Match[str]) -> None:
        if token.lastindex == ENTITY:
            self._reference(token[0], token[ENTITY])
        elif token.lastindex == SECTION:
            self._report(self.StartCdataSectionHandler, "<![CDATA[")
            if token[SECTION]:
                self._characters(unix_lines(token[SECTION]), token[SECTION])
            self._report(self.EndCdataSectionHandler, "]]>")
        elif token.lastindex == REMARK:
            self._report(self.CommentHandler, token[0], unix_lines(token[REMARK]))
        else:
            self._instruction(token[0], token[TARGET], token[DATA])

    def _reference(self, source: str, name: str) -> None:
        if name[0] == "#" or name in PREDEFINED:
            self._characters(PREDEFINED.get(name) or self._character(name), source)
        elif not (entity := self._find_entity(name)) or (entity.text is not None and not self._expands_entities):
            self._report(self.SkippedEntityHandler, source, name, 0)
        elif entity.text is not None:
            with self._inside(entity) as text:
                self._content(text, 0, True, True)
        elif not self._read_external(name, entity):
            self._report(None, source)

    def _attributes(self, element: str, tag: re.Match[str]) -> dict[str, str]:
        attributes = {}
        for found in _ATTRIBUTE.finditer(tag[3]) if tag[3] else ():
            name, double, single = found.groups("")
            if name in attributes:
                raise self._error(errors.XML_ERROR_DUPLICATE_ATTRIBUTE, tag.start(3) + found.start())
            attributes[name] = self._attribute_value(double or single)
        for name, (collapses, default) in self._document.attributes.get(element, {}).items():
            if name in attributes:
                attributes[name] = collapsed(attributes[name]) if collapses else attributes[name]
            elif default is not None and (not self.specified_attributes or name.partition(":")[0] == "xmlns"):
                attributes[name] = default
        return attributes

    def _bind(self, prefix: str | None, namespace: str) -> None:
        if prefix and not namespace:
            raise self._error(errors.XML_ERROR_UNDECLARING_PREFIX)
        if prefix == "xmlns":
            raise self._error(errors.XML_ERROR_RESERVED_PREFIX_XMLNS)
        if prefix == "xml" and namespace != XML_NAMESPACE:
            raise self._error(errors.XML_ERROR_RESERVED_PREFIX_XML)
        if prefix != "xml" and namespace in (XML_NAMESPACE, XMLNS_NAMESPACE):
            raise self._error(errors.XML_ERROR_RESERVED_NAMESPACE_URI)
        if self._separator and self._separator in namespace and self._separator in " }":
            raise self._error(errors.XML_ERROR_SYNTAX)
        self._scope = self._scope | {prefix: namespace or None}
        self._report(self.StartNamespaceDeclHandler, "", prefix, namespace or None)

    def _qualify(self, name: str, separator: str, default: str | None) -> str:
        if ":" not in name:
            return f"{default}{separator}{name}" if default else name
        prefix, _, local = name.partition(":")
        if not prefix or not local or ":" in local:
            raise self._error(errors.XML_ERROR_INVALID_TOKEN)
        if not (namespace := self._scope.get(prefix)):
            raise self._error(errors.XML_ERROR_UNBOUND_PREFIX)
        return separator.join((namespace, local, prefix) if self.namespace_prefixes else (namespace, local))

    def _start_element(self, tag: re.Match[str]) -> None:
        written = name = tag[2]
        attributes, outer = self._attributes(name, tag), self._scope
        prefixes: list[str | None] = []
        if (separator := self._separator) is not None:
            for key in [key for key in attributes if key == "xmlns" or key.startswith("xmlns:")]:
                prefixes.append(key[len("xmlns:") :] or None)
                self._bind(prefixes[-1], attributes.pop(key))
            name, count = self._qualify(name, separator, self._scope.get(None)), len(attributes)
            attributes = {self._qualify(key, separator, None): value for key, value in attributes.items()}
            if len(attributes) < count:
                raise self._error(errors.XML_ERROR_DUPLICATE_ATTRIBUTE)
        if self.intern is not None:
            name = self.intern.setdefault(name, name)
        self._open.append((written, name, outer, prefixes))
        reported = [part for pair in attributes.items() for part in pair] if self.ordered_attributes else attributes
        self._report(self.StartElementHandler, "" if tag[START] and self.EndElementHandler else tag[0], name, reported)

    def _end_element(self, source: str) -> None:
        _, name, self._scope, prefixes = self._open.pop()
        self._report(self.EndElementHandler, source, name)
        for prefix in reversed(prefixes):
            self._report(self.EndNamespaceDeclHandler, "", prefix)
