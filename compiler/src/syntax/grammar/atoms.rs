//! Literals, and what stands in brackets.

use super::expressions::{MEANT_COMPARISON, Purpose};
use super::{Node, Stop, Walk, Walker};
use crate::syntax::escapes::{Decoder, Flavour};
use crate::syntax::{Token, TokenKind};

impl Walker<'_> {
    pub(super) fn atom(&mut self) -> Walk<Node> {
        let first = self.at;
        let what = match (self.kind(), self.word()) {
            (TokenKind::String | TokenKind::StringStart(_), _) => return self.strings(),
            (_, "(") => return self.parenthesized(),
            (_, "[") => return self.display("]", "list", "list comprehension"),
            (_, "{") => return self.braces(),
            (TokenKind::Number, _) => "literal",
            (_, "True") => "True",
            (_, "False") => "False",
            (_, "None") => "None",
            (_, "...") => "ellipsis",
            _ if self.at_name() => "name",
            _ => return Err(Stop::Unexpected),
        };
        self.at += 1;
        Ok(self.node(what, first))
    }

    pub(super) fn strings(&mut self) -> Walk<Node> {
        let (first, mut seen) = (self.at, Vec::<(usize, &str)>::new());
        loop {
            let Token { start, end, kind } = self.token(0);
            let prefix = self.source.text[start..end].split(['"', '\'']).next().unwrap_or("");
            let what = match kind {
                TokenKind::String if prefix.contains(['b', 'B']) => "bytes",
                TokenKind::String => "literal",
                TokenKind::StringStart(true) => "t-string expression",
                TokenKind::StringStart(false) => "f-string expression",
                _ => break,
            };
            let own = self.at;
            if let TokenKind::StringStart(template) = kind {
                self.at += 1;
                self.string_parts(if template { 't' } else { 'f' }, prefix.contains(['r', 'R']))?;
                self.expect_kind(TokenKind::StringEnd(template))?;
            } else {
                self.decode(|decoder| decoder.literal(start..end))?;
            }
            if let Some(&(before, _)) = seen.last().filter(|(_, other)| other.starts_with('t') != what.starts_with('t'))
            {
                return self.refuse_since(before, "cannot mix t-string literals with string or bytes literals");
            }
            seen.push((own, what));
        }
        if seen.iter().any(|(_, what)| (*what == "bytes") != (seen[0].1 == "bytes")) {
            return self.refuse_here("cannot mix bytes and nonbytes literals");
        }
        Ok(self.node(seen.iter().map(|it| it.1).find(|what| what.ends_with("expression")).unwrap_or("literal"), first))
    }

    fn decode(&mut self, decode: impl FnOnce(&mut Decoder<'_>) -> crate::error::Result<()>) -> Walk {
        let mut warnings = Vec::new();
        decode(&mut Decoder { source: self.source, warnings: &mut warnings, out: &mut Vec::new() })
            .map_err(Stop::Explained)?;
        // A token may be read more than once.
        warnings.retain(|warning| !self.warnings.contains(warning));
        self.warnings.extend(warnings);
        self.at += 1;
        Ok(())
    }

    fn string_parts(&mut self, letter: char, raw: bool) -> Walk {
        loop {
            let Token { start, end, kind } = self.token(0);
            if let TokenKind::StringMiddle(_) = kind {
                self.decode(|decoder| {
                    decoder.text(start..end, Flavour { raw, bytes: false, braces: false }, start..end)
                })?;
            } else if self.eat("{") {
                self.replacement_field(letter, raw)?;
            } else {
                return Ok(());
            }
        }
    }

    fn replacement_field(&mut self, letter: char, raw: bool) -> Walk {
        let refuse = |this: &Self, message: &str| this.refuse_here(format!("{letter}-string: {message}"));
        if let word @ ("=" | "!" | ":" | "}") = self.word() {
            return refuse(self, &format!("valid expression required before '{word}'"));
        }
        if self.attempt(Self::value)?.is_none() {
            return refuse(self, "expecting a valid expression after '{'");
        }
        let mut expected = if self.eat("=") { "'!', or ':', or '}'" } else { "'=', or '!', or ':', or '}'" };
        if self.eat("!") {
            let (mark, conversion) = (self.at - 1, self.word());
            if matches!(conversion, ":" | "}") {
                return refuse(self, "missing conversion character");
            } else if !self.at_name() {
                return refuse(self, "invalid conversion character");
            } else if self.tokens[mark].end != self.token(0).start {
                let message = format!("{letter}-string: conversion type must come right after the exclamation mark");
                return self.refuse(mark, self.at, message);
            } else if !matches!(conversion, "s" | "r" | "a") && matches!(self.next_word(), ":" | "}") {
                return refuse(
                    self,
                    &format!("invalid conversion character '{conversion}': expected 's', 'r', or 'a'"),
                );
            }
            (self.at, expected) = (self.at + 1, "':' or '}'");
        }
        if self.eat(":") {
            self.string_parts(letter, raw)?;
            expected = "'}', or format specs";
        }
        if self.eat("}") { Ok(()) } else { refuse(self, &format!("expecting {expected}")) }
    }

    fn at_clauses(&self) -> bool {
        self.word() == "for" || self.word() == "async" && self.next_word() == "for"
    }

    /// The `for` and `if` clauses of a comprehension.
    fn clauses(&mut self) -> Walk {
        while self.at_clauses() {
            self.eat("async");
            self.at += 1;
            let target = self.list_of(|this| this.starred_or(Self::arithmetic))?;
            if self.word() != "in" {
                return self.refuse_here("'in' expected after for-loop variables");
            }
            self.check_target(&target, Purpose::Assign)?;
            self.at += 1;
            self.disjunction()?;
            while self.eat("if") {
                self.disjunction()?;
            }
        }
        Ok(())
    }

    fn parenthesized(&mut self) -> Walk<Node> {
        let first = self.at;
        if self.next_word() == "yield" {
            self.at += 1;
            let node = self.value()?;
            return self.expect(")").map(|()| Node { parenthesized: true, ..node });
        }
        if self.next_word() == "**"
            && self.probe(first + 2, |this| this.expression().and_then(|_| this.expect(")"))).is_some()
        {
            return self.refuse(first + 1, first + 1, "cannot use double starred expression here");
        }
        let mut node = self.display(")", "tuple", "generator expression")?;
        if node.parts.len() != 1 || self.word_at(self.at - 2) == "," {
            return Ok(node);
        }
        let inner = node.parts.remove(0);
        if inner.what == "starred" {
            return self.refuse_node(&inner, "cannot use starred expression here");
        }
        Ok(Node { parenthesized: true, ..inner })
    }

    /// `*expression`, where anything else after the star is worth a message.
    fn unpacking(&mut self) -> Walk {
        let star = self.at;
        self.at += 1;
        if self.attempt(Self::expression)?.is_none() {
            return self.refuse(self.furthest, self.furthest, "Invalid star expression");
        }
        match (self.word() == "=").then(|| self.probe(self.at + 1, Self::expression)).flatten() {
            Some((value, _)) => self.refuse(star, value.last, "cannot assign to iterable argument unpacking"),
            None => Ok(()),
        }
    }

    fn display(&mut self, closer: &str, plain: &'static str, comprehension: &'static str) -> Walk<Node> {
        let (first, mut parts) = (self.at, Vec::new());
        self.at += 1;
        if self.word() == "*"
            && !self.probing
            && self.probe(self.at + 1, Self::expression).is_none()
            && self.attempt(Self::star_named_expression)?.is_none()
        {
            self.unpacking()?;
        }
        self.at = first + 1;
        while self.word() != closer && (parts.is_empty() || !self.at_clauses()) {
            parts.push(self.star_named_expression()?);
            if !self.eat(",") {
                break;
            }
        }
        if !self.at_clauses() {
            return self.expect(closer).map(|()| Node { parts, ..self.node(plain, first) });
        }
        let has_comma = parts.len() > 1 || self.word_at(self.at - 1) == ",";
        if has_comma && closer != ")" && self.probe(self.at, Self::clauses).is_some() {
            let last = if parts.len() > 1 { parts[parts.len() - 1].last } else { self.at - 1 };
            return self.refuse(parts[0].first, last, "did you forget parentheses around the comprehension target?");
        }
        if has_comma {
            return Err(Stop::Unexpected);
        }
        self.clauses()?;
        if parts[0].what == "starred" {
            return self.refuse_node(&parts[0], "iterable unpacking cannot be used in comprehension");
        }
        self.expect(closer).map(|()| self.node(comprehension, first))
    }

    /// Whether a colon comes before any comma or `for` in the braces that open here.
    fn opens_dict(&self) -> bool {
        let (mut depth, mut lambdas) = (0, 0);
        for index in self.at + 1..self.tokens.len() {
            match self.word_at(index) {
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" if depth > 0 => depth -= 1,
                _ if depth > 0 => {}
                "lambda" => lambdas += 1,
                ":" if lambdas > 0 => lambdas -= 1,
                ":" => return true,
                "," if lambdas > 0 => {}
                "," | "for" | "}" => break,
                _ => {}
            }
        }
        matches!(self.next_word(), "**" | "}")
    }

    fn braces(&mut self) -> Walk<Node> {
        if !self.opens_dict() || self.next_word() == "*" {
            return self.display("}", "set display", "set comprehension");
        }
        let (first, mut what) = (self.at, "dict literal");
        self.at += 1;
        self.items_until("}", |this| {
            let start = this.at;
            this.dict_item(start == first + 1)?;
            if start == first + 1 && this.at_clauses() {
                this.clauses()?;
                if this.word_at(start) == "**" {
                    return this.refuse(start, start, "dict unpacking cannot be used in dict comprehension");
                }
                what = "dict comprehension";
                return if this.word() == "}" { Ok(()) } else { Err(Stop::Unexpected) };
            }
            Ok(())
        })?;
        Ok(self.node(what, first))
    }

    fn dict_item(&mut self, is_first: bool) -> Walk {
        if self.eat("**") {
            return self.arithmetic().map(drop);
        }
        let key = if is_first { self.named_expression()? } else { self.expression()? };
        if self.word() != ":" && !is_first && !self.probing {
            let mut error = self.error(key.last, key.last, "':' expected after dictionary key");
            (error.line, error.offset, error.end_offset) = (self.line(key.first), error.end_offset - 1, 0);
            return Err(Stop::Explained(error));
        }
        self.expect(":")?;
        match self.word() {
            "}" | "," => self.refuse_since(self.at - 1, "expression expected after dictionary key and ':'"),
            "*" => {
                let value = self.star_named_expression()?;
                self.refuse_node(&value, "cannot use a starred expression in a dictionary value")
            }
            _ => self.expression().map(drop),
        }
    }

    pub(super) fn subscript(&mut self) -> Walk {
        self.expect("[")?;
        if self.word() == "]" {
            return Err(Stop::Unexpected);
        }
        self.items_until("]", |this| {
            if this.word() == "*" {
                return this.unpacking();
            }
            if this.word() != ":" {
                let node = this.named_expression()?;
                if node.what == "named expression" && !node.parenthesized {
                    return Ok(());
                }
            }
            for _ in 0..2 {
                if this.eat(":") && this.starts_expression() {
                    this.expression()?;
                }
            }
            Ok(())
        })
    }

    /// The arguments of a call, or else of a class definition.
    pub(super) fn arguments(&mut self, is_call: bool) -> Walk {
        self.expect("(")?;
        let (first, mut after, mut misplaced) = (self.at, "", None);
        let outcome = self.items_until(")", |this| {
            let start = this.at;
            if this.word() == "*" {
                this.unpacking()?;
                if after == "keyword argument unpacking" {
                    return this.refuse(start - 1, this.at - 1, format!("iterable argument unpacking follows {after}"));
                }
            } else if this.eat("**") {
                this.expression()?;
                after = "keyword argument unpacking";
                if this.word() == "="
                    && let Some((value, _)) = this.probe(this.at + 1, Self::expression)
                {
                    return this.refuse(start, value.last, format!("cannot assign to {after}"));
                }
                return Ok(());
            } else if this.next_word() == "=" && (this.at_name() || matches!(this.word(), "True" | "False" | "None")) {
                after = if after.is_empty() { "keyword argument" } else { after };
                return this.keyword_argument();
            } else {
                let node = this.walrus_or_expression()?;
                if this.word() == "=" {
                    return this.refuse(
                        node.first,
                        this.at,
                        "expression cannot contain assignment, perhaps you meant \"==\"?",
                    );
                }
                misplaced = misplaced.or(Some(after).filter(|after| !after.is_empty()));
            }
            if !this.at_clauses() || !is_call || this.probing && start != first {
                return Ok(());
            }
            let element_end = this.at - 1;
            this.clauses()?;
            if start == first && this.word_at(start) == "*" {
                return this.refuse(start, element_end, "iterable unpacking cannot be used in comprehension");
            }
            if start != first || this.word() == "," {
                return this.refuse_since(start, "Generator expression must be parenthesized");
            }
            Ok(())
        });
        match (outcome, misplaced) {
            (Err(Stop::Explained(error)), _) => Err(Stop::Explained(error)),
            (outcome, Some(after)) => {
                let last = self.at - usize::from(outcome.is_ok());
                self.refuse(last, last, format!("positional argument follows {after}"))
            }
            (outcome, None) => outcome,
        }
    }

    fn keyword_argument(&mut self) -> Walk {
        let (name, is_name) = (self.at, self.at_name());
        self.at += 2;
        if !is_name {
            return self.refuse_since(name, format!("cannot assign to {}", self.word_at(name)));
        }
        if matches!(self.word(), "," | ")") {
            return self.refuse_since(name, "expected argument value expression");
        }
        self.expression()?;
        if self.at_clauses() && self.probe(self.at, Self::clauses).is_some() {
            return self.refuse(name, name + 1, MEANT_COMPARISON);
        }
        Ok(())
    }
}
