"""The document type declaration. Nothing is validated: only entities and the defaults of attributes have any effect."""

import re
from collections.abc import Iterator

from . import errors, model
from ._reader import (
    COMMENT,
    INSTRUCTION,
    NAME,
    NAME_PART,
    PREDEFINED,
    REFERENCE,
    SPACE,
    Entity,
    Handler,
    Reader,
    unix_lines,
)

NEVER, UNLESS_STANDALONE, ALWAYS = range(3)

_LITERAL = r"""(?:"[^"]*"|'[^']*')"""
_LOCATION = rf"(?:SYSTEM|PUBLIC{SPACE}+(?P<public>{_LITERAL}))(?:{SPACE}+(?P<system>{_LITERAL}))?"

# Most documents have no declaration, so these are compiled on first use.
_HEAD = rf"<!DOCTYPE{SPACE}+(?P<name>{NAME})(?:{SPACE}+{_LOCATION})?{SPACE}*(?P<last>[\[>])"
_TOKEN = rf"""(?s){SPACE}+|{COMMENT}|{INSTRUCTION}|%({NAME});|(\]{SPACE}*>)|<!([A-Z]+)((?:[^"'>]++|{_LITERAL})*+)>"""
_TOKEN_START = rf"""(?s)(?:<!--.*|<\?.*|%{NAME_PART}*|\]{SPACE}*|<(?:[^"'>]++|{_LITERAL})*+(?:["'].*)?)\Z"""
_WORD = rf"""{SPACE}+|{_LITERAL}|[\[\]>]|[^ \t\r\n"'\[\]>]+"""
_ENTITY = (
    rf"(?P<sign>%{SPACE}+)?(?P<name>{NAME}){SPACE}+"
    rf"(?:(?P<value>{_LITERAL})|{_LOCATION}(?:{SPACE}+NDATA{SPACE}+(?P<notation>{NAME}))?)"
)
_ATTRIBUTE = (
    rf"{SPACE}+({NAME}){SPACE}+((?:NOTATION{SPACE}+)?\([^)]*\)|CDATA|ID|IDREFS?|ENTITY|ENTITIES|NMTOKENS?){SPACE}+"
    rf"(?:(#REQUIRED|#IMPLIED)|(#FIXED{SPACE}+)?({_LITERAL}))"
)

# A kind, a quantifier, a name and the parts.
type _Model = tuple[int, int, str | None, tuple[_Model, ...]]


def _unquoted(literal: str | None) -> str | None:
    return literal and literal[1:-1]


def collapsed(value: str) -> str:
    return " ".join(filter(None, value.split(" ")))


class DoctypeReader(Reader):
    _reads_parameter_entities = NEVER
    _uses_foreign_subset = False
    _outside_subset: Entity | None = None

    def _match(self, pattern: str, text: str) -> re.Match[str]:
        if not (found := re.fullmatch(pattern, text)):
            raise self._error(errors.XML_ERROR_SYNTAX)
        return found

    def _report_declaration(self, handler: Handler, source: str, *arguments: object) -> None:
        # The default handler gets one word at a time, which is how ElementTree reads a doctype.
        for word in ("",) if handler else re.findall(_WORD, source):
            self._report(handler, word, *arguments)

    def _reads_outside(self) -> bool:
        mode = self._reads_parameter_entities
        return mode == ALWAYS or (mode == UNLESS_STANDALONE and not self._document.is_standalone)

    def _depends_on_outside(self) -> None:
        if not self._document.is_standalone and self.NotStandaloneHandler and not self.NotStandaloneHandler():
            raise self._error(errors.XML_ERROR_NOT_STANDALONE)

    def _start_doctype(self, text: str, position: int) -> tuple[int, bool] | None:
        """Where its head ends and whether declarations follow, or `None` if more text is needed."""
        if not (head := re.compile(_HEAD).match(text, position)):
            if re.compile(rf"""(?:[^"'>\[]++|{_LITERAL})*+[>\[]""").match(text, position):
                raise self._error(errors.XML_ERROR_SYNTAX)
            return None
        system, public, has_subset = _unquoted(head["system"]), _unquoted(head["public"]), head["last"] == "["
        if system is not None:
            self._outside_subset = Entity(None, (self._base, system, public), None)
            self._document.has_outside_declarations = True
            if not self._reads_outside():
                self._depends_on_outside()
        self._report_declaration(self.StartDoctypeDeclHandler, head[0], head["name"], system, public, int(has_subset))
        if not has_subset:
            self._end_doctype("")
        return head.end(), has_subset

    def _read_outside_subset(self) -> None:
        if self._uses_foreign_subset:
            self._outside_subset = self._outside_subset or Entity(None, (self._base, None, None), None)
            self._document.has_outside_declarations = True
        if self._outside_subset and self._reads_outside():
            self._read_external(None, self._outside_subset)
        self._outside_subset, self._uses_foreign_subset = None, False

    def _end_doctype(self, source: str) -> None:
        self._read_outside_subset()
        self._report_declaration(self.EndDoctypeDeclHandler, source)

    def _declarations(self, text: str, position: int) -> tuple[int, bool]:
        """Reads as many as are whole. Gives where it stopped, and whether that is the end of the doctype."""
        while token := re.compile(_TOKEN).match(text, position):
            if not self._entity_depth:
                self._token = position
            position = token.end()
            comment, target, data, parameter, end, kind, body = token.groups()
            if comment is not None:
                self._report(self.CommentHandler, token[0], unix_lines(comment))
            elif target:
                self._instruction(token[0], target, data)
            elif parameter:
                self._parameter_reference(token[0], parameter)
            elif end:
                self._end_doctype(end)
                return position, True
            elif kind:
                self._declare(token[0], kind, re.sub(rf"{_LITERAL}|%({NAME});", self._in_declaration, body).strip())
            else:
                self._report(None, token[0])
        if position < len(text) and not re.compile(_TOKEN_START).match(text, position):
            raise self._error(errors.XML_ERROR_SYNTAX, position)
        return position, False

    def _parameter_reference(self, source: str, name: str) -> None:
        document = self._document
        document.has_outside_declarations = True
        entity = document.entities.get(f"%{name}") if self._reads_outside() else None
        if entity and entity.text is not None:
            with self._inside(entity) as text:
                if self._declarations(text, 0) != (len(text), False):
                    raise self._error(errors.XML_ERROR_INCOMPLETE_PE)
        elif not (entity and self._read_external(None, entity)):
            # What was not read might have overridden the declarations that follow.
            document.skips_declarations = not document.is_standalone
            self._report(self.SkippedEntityHandler if self._reads_outside() else None, source, name, 1)
            self._depends_on_outside()

    def _parameter_text(self, name: str) -> str:
        if not (entity := self._document.entities.get(f"%{name}")):
            raise self._error(errors.XML_ERROR_PARAM_ENTITY_REF)
        with self._inside(entity) as text:
            return text

    def _in_declaration(self, found: re.Match[str]) -> str:
        return f" {self._parameter_text(found[1])} " if found[1] else found[0]

    def _in_entity_value(self, found: re.Match[str]) -> str:
        reference, parameter = found.groups()
        if parameter:
            return self._parameter_text(parameter)
        if not reference:
            raise self._error(errors.XML_ERROR_INVALID_TOKEN)
        return self._character(reference) if reference[0] == "#" else found[0]

    def _declare(self, source: str, kind: str, body: str) -> None:
        if kind == "ELEMENT":
            name, rule = self._match(rf"(?s)({NAME}){SPACE}+(.+)", body).groups()
            self._report_declaration(self.ElementDeclHandler, source, name, self._content_model(rule))
        elif kind == "NOTATION":
            found = self._match(rf"(?P<name>{NAME}){SPACE}+{_LOCATION}", body)
            place = self._base, _unquoted(found["system"]), _unquoted(found["public"])
            self._report_declaration(self.NotationDeclHandler, source, found["name"], *place)
        elif kind not in ("ENTITY", "ATTLIST"):
            raise self._error(errors.XML_ERROR_SYNTAX)
        elif self._document.skips_declarations:
            self._report_declaration(None, source)
        elif kind == "ENTITY":
            self._declare_entity(source, self._match(_ENTITY, body))
        else:
            self._declare_attributes(source, self._match(rf"({NAME})(?:{_ATTRIBUTE})*", body)[1], body)

    def _declare_entity(self, source: str, found: re.Match[str]) -> None:
        name, notation, text = found["name"], found["notation"], _unquoted(found["value"])
        key = f"%{name}" if found["sign"] else name
        if text is not None:
            text = re.sub(rf"{REFERENCE}|%({NAME});|[&%]", self._in_entity_value, unix_lines(text))
        if key in self._document.entities or key in PREDEFINED:
            return
        place = self._base, _unquoted(found["system"]), _unquoted(found["public"])
        self._document.entities[key] = Entity(text, place, notation)
        if notation and self.UnparsedEntityDeclHandler:
            self._report(self.UnparsedEntityDeclHandler, source, name, *place, notation)
        else:
            self._report_declaration(self.EntityDeclHandler, source, name, int(key != name), text, *place, notation)

    def _declare_attributes(self, source: str, element: str, body: str) -> None:
        declared = self._document.attributes.setdefault(element, {})
        for name, kind, need, fixed, literal in re.findall(_ATTRIBUTE, body):
            default = self._attribute_value(literal[1:-1]) if literal else None
            default = collapsed(default) if default and kind != "CDATA" else default
            declared.setdefault(name, (kind != "CDATA", default))
            is_required = int(need == "#REQUIRED" or bool(fixed))
            self._report(self.AttlistDeclHandler, "", element, name, "".join(kind.split()), default, is_required)
        if not self.AttlistDeclHandler:
            self._report_declaration(None, source)

    def _content_model(self, rule: str) -> _Model:
        if rule in ("EMPTY", "ANY"):
            return model.XML_CTYPE_EMPTY if rule == "EMPTY" else model.XML_CTYPE_ANY, model.XML_CQUANT_NONE, None, ()
        words = iter(re.findall(rf"(?:#PCDATA|{NAME}|\))[?*+]?|\S", rule))
        result = self._particle(words)
        if rule[0] != "(" or next(words, None):
            raise self._error(errors.XML_ERROR_SYNTAX)
        return result

    def _particle(self, words: Iterator[str]) -> _Model:
        word = next(words, "")
        if word != "(":
            name = self._match(rf"(#PCDATA|{NAME})[?*+]?", word)[1]
            return model.XML_CTYPE_NAME, "?*+".find(word[-1]) + 1, name, ()
        parts, kind = [self._particle(words)], model.XML_CTYPE_SEQ
        while (word := next(words, "")) in ("|", ","):
            kind = model.XML_CTYPE_CHOICE if word == "|" else kind
            parts.append(self._particle(words))
        self._match(r"\)[?*+]?", word)
        if parts[0][2] == "#PCDATA":
            kind, parts = model.XML_CTYPE_MIXED, parts[1:]
        return kind, "?*+".find(word[-1]) + 1, None, tuple(parts)
