//! Operators, and the targets of assignments.

use super::{Node, Walk, Walker};
use crate::syntax::TokenKind;

pub(super) const MEANT_COMPARISON: &str = "invalid syntax. Maybe you meant '==' or ':=' instead of '='?";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Assign,
    Delete,
    Loop,
}

impl Node {
    pub(super) fn is_single_target(&self) -> bool {
        matches!(self.what, "name" | "attribute" | "subscript")
    }

    /// The first part that cannot be a target.
    pub(super) fn bad_target(&self, purpose: Purpose) -> Option<&Node> {
        match (self.what, purpose) {
            ("starred", Purpose::Delete) => Some(self),
            ("list" | "tuple" | "starred", _) | ("comparison", Purpose::Loop) => {
                self.parts.iter().find_map(|part| part.bad_target(purpose))
            }
            _ => Some(self).filter(|node| !node.is_single_target()),
        }
    }
}

impl Walker<'_> {
    pub(super) fn starts_expression(&self) -> bool {
        self.at_name()
            || matches!(self.kind(), TokenKind::Number | TokenKind::String | TokenKind::StringStart(_))
            || matches!(
                self.word(),
                "(" | "[" | "{" | "-" | "+" | "~" | "..." | "not" | "lambda" | "await" | "None" | "True" | "False"
            )
    }

    pub(super) fn starts_item(&self) -> bool {
        self.starts_expression() || self.word() == "*"
    }

    /// One item, or a tuple without parentheses.
    pub(super) fn list_of(&mut self, item: fn(&mut Self) -> Walk<Node>) -> Walk<Node> {
        let first = self.at;
        let node = item(self)?;
        if self.word() != "," {
            return Ok(node);
        }
        let mut parts = vec![node];
        while self.eat(",") && self.starts_item() {
            parts.extend(self.attempt(item)?);
        }
        Ok(Node { parts, ..self.node("tuple", first) })
    }

    pub(super) fn starred_or(&mut self, plain: fn(&mut Self) -> Walk<Node>) -> Walk<Node> {
        let first = self.at;
        if !self.eat("*") {
            return plain(self);
        }
        let parts = vec![self.arithmetic()?];
        Ok(Node { parts, ..self.node("starred", first) })
    }

    pub(super) fn star_expressions(&mut self) -> Walk<Node> {
        self.list_of(|this| this.starred_or(Self::expression))
    }

    pub(super) fn star_named_expression(&mut self) -> Walk<Node> {
        self.starred_or(Self::named_expression)
    }

    /// What may stand on the right of `=`.
    pub(super) fn value(&mut self) -> Walk<Node> {
        let first = self.at;
        if !self.eat("yield") {
            return self.star_expressions();
        }
        if self.eat("from") {
            self.expression()?;
        } else if self.starts_item() {
            self.star_expressions()?;
        }
        Ok(self.node("yield expression", first))
    }

    pub(super) fn check_target(&self, target: &Node, purpose: Purpose) -> Walk {
        let verb = if purpose == Purpose::Delete { "delete" } else { "assign to" };
        target.bad_target(purpose).map_or(Ok(()), |bad| self.refuse_node(bad, format!("cannot {verb} {}", bad.what)))
    }

    /// An expression, or `name := expression`.
    pub(super) fn walrus_or_expression(&mut self) -> Walk<Node> {
        let first = self.at;
        if !self.at_name() || self.next_word() != ":=" {
            return self.expression();
        }
        self.at += 2;
        self.expression().map(|_| self.node("named expression", first))
    }

    pub(super) fn named_expression(&mut self) -> Walk<Node> {
        let first = self.at;
        let node = self.walrus_or_expression()?;
        if node.what == "named expression" && !node.parenthesized {
            return Ok(node);
        }
        if self.word() == ":=" && self.probe(self.at + 1, Self::expression).is_some() {
            return self.refuse_node(&node, format!("cannot use assignment expressions with {}", node.what));
        }
        if self.word() == "="
            && let Some((_, end)) = self.probe(self.at + 1, Self::arithmetic)
            && !matches!(self.word_at(end), "=" | ":=")
        {
            if node.what == "name" && !node.parenthesized {
                return self.refuse(first, end - 1, MEANT_COMPARISON);
            }
            let is_display = |(atom, _): (Node, _)| {
                !atom.parenthesized
                    && matches!(atom.what, "list" | "tuple" | "generator expression" | "True" | "None" | "False")
            };
            if !self.probe(first, Self::atom).is_some_and(is_display)
                && self.probe(first, Self::arithmetic).is_some_and(|(_, end)| end == self.at)
            {
                return self.refuse_node(
                    &node,
                    format!("cannot assign to {} here. Maybe you meant '==' instead of '='?", node.what),
                );
            }
        }
        Ok(node)
    }

    pub(super) fn expression(&mut self) -> Walk<Node> {
        self.nested(|this| {
            let first = this.at;
            let choice = |this: &mut Self| {
                this.expect("if")?;
                this.disjunction()?;
                this.expect("else").and_then(|()| this.simple_statement())
            };
            if matches!(this.word(), "pass" | "break" | "continue") && this.probe(first + 1, choice).is_some() {
                return this.refuse_here("expected expression before 'if', but statement is given");
            }
            if this.eat("lambda") {
                this.parameters(":")?;
                if let TokenKind::StringMiddle(template) = this.kind() {
                    let letter = if template { 't' } else { 'f' };
                    return this.refuse_since(
                        first,
                        format!("{letter}-string: lambda expressions are not allowed without parentheses"),
                    );
                }
                return this.expression().map(|_| this.node("lambda", first));
            }
            // Python reads what is added to a string as a possible part of that string, and so explains nothing in it.
            let may_be_text = this.kind() == TokenKind::String && matches!(this.next_word(), "+" | "-");
            let was_probing = this.probing;
            this.probing |= may_be_text;
            let node = this.disjunction();
            this.probing = was_probing;
            let node = node?;
            this.check_neighbour(&node, first)?;
            let condition = this.attempt(|this| this.expect("if").and_then(|()| this.disjunction()))?;
            let Some(condition) = condition else { return Ok(node) };
            if !matches!(this.word(), "else" | ":") {
                return this.refuse(node.first, condition.last, "expected 'else' after 'if' expression");
            }
            this.expect("else")?;
            match this.attempt(Self::expression)? {
                Some(_) => Ok(this.node("conditional expression", first)),
                None => this.refuse_here("expected expression after 'else', but statement is given"),
            }
        })
    }

    /// Explains an expression that directly follows another.
    fn check_neighbour(&mut self, node: &Node, first: usize) -> Walk {
        let (word, next) = (self.word_at(first), self.at);
        if matches!(word, "print" | "exec")
            && self.word_at(first + 1) != "("
            && self.starts_expression()
            && let Some((_, end)) = self.probe(first + 1, Self::star_expressions)
        {
            return self.refuse(
                first,
                end - 1,
                format!("Missing parentheses in call to '{word}'. Did you mean {word}(...)?"),
            );
        }
        if !self.starts_expression() {
            return Ok(());
        }
        let is_string = |this: &Self, index: usize| this.tokens[index].kind == TokenKind::String;
        if is_string(self, first) && next == first + 1 {
            let mut end = next;
            while !is_string(self, end)
                && let Some((_, further)) = self.probe(end, Self::expression)
            {
                end = further;
            }
            if is_string(self, end) {
                return self.refuse(next, end - 1, "invalid syntax. Is this intended to be part of the string?");
            }
        }
        let excused =
            matches!(word, "match" | "case" | "type" | "_") || node.what == "name" && is_string(self, first + 1);
        if !excused
            && let Some((neighbour, _)) = self.probe(next, Self::expression)
            && self.in_brackets()
        {
            return self.refuse(node.first, neighbour.last, "invalid syntax. Perhaps you forgot a comma?");
        }
        Ok(())
    }

    fn in_brackets(&self) -> bool {
        let count = |brackets: [&str; 3]| (0..self.at).filter(|&index| brackets.contains(&self.word_at(index))).count();
        count(["(", "[", "{"]) > count([")", "]", "}"])
    }

    /// Operands, as long as `operator` finds one between them. An operator with no operand after it is left unread.
    fn chain(
        &mut self,
        what: &'static str,
        operand: fn(&mut Self) -> Walk<Node>,
        operator: fn(&mut Self) -> Walk,
    ) -> Walk<Node> {
        let first = self.at;
        let mut node = operand(self)?;
        let is_membership = self.word() == "in";
        let mut parts = Vec::new();
        while self.attempt(|this| operator(this).and_then(|()| operand(this)))?.is_some() {
            let left = std::mem::replace(&mut node, self.node(what, first));
            parts.extend(Some(left).filter(|_| is_membership && parts.is_empty()));
        }
        node.parts.append(&mut parts);
        Ok(node)
    }

    pub(super) fn disjunction(&mut self) -> Walk<Node> {
        self.chain("expression", Self::inversion, |this| this.require(matches!(this.word(), "and" | "or")))
    }

    fn inversion(&mut self) -> Walk<Node> {
        let first = self.at;
        if self.eat("not") {
            return self.nested(Self::inversion).map(|_| self.node("expression", first));
        }
        self.chain("comparison", Self::arithmetic, |this| match this.word() {
            "!=" if this.barry => this.refuse_here("with Barry as BDFL, use '<>' instead of '!='"),
            "not" => this.expect("not").and_then(|()| this.expect("in")),
            "is" => this.expect("is").map(|()| _ = this.eat("not")),
            word => {
                this.require(matches!(word, "==" | "!=" | "<" | "<=" | ">" | ">=" | "in") || word == "<>" && this.barry)
            }
        })
    }

    /// An expression whose operators all bind more tightly than comparisons.
    pub(super) fn arithmetic(&mut self) -> Walk<Node> {
        self.chain("expression", Self::factor, |this| {
            let takes_numbers = matches!(this.word(), "+" | "-" | "*" | "/" | "%" | "//" | "@");
            this.require(takes_numbers || matches!(this.word(), "|" | "^" | "&" | "<<" | ">>" | "**"))?;
            if takes_numbers { this.check_not() } else { Ok(()) }
        })
    }

    fn check_not(&mut self) -> Walk {
        match (self.word() == "not").then(|| self.probe(self.at, Self::inversion)).flatten() {
            Some((node, _)) => self.refuse_node(&node, "'not' after an operator must be parenthesized"),
            None => Ok(()),
        }
    }

    fn factor(&mut self) -> Walk<Node> {
        let first = self.at;
        while self.advance_if(matches!(self.word(), "+" | "-" | "~")) {
            self.check_not()?;
        }
        let (is_signed, is_awaited) = (self.at > first, self.eat("await"));
        let node = self.primary()?;
        Ok(match (is_signed, is_awaited) {
            (true, _) => self.node("expression", first),
            (false, true) => self.node("await expression", first),
            (false, false) => node,
        })
    }

    pub(super) fn primary(&mut self) -> Walk<Node> {
        let first = self.at;
        let mut node = self.atom()?;
        let trailer = |this: &mut Self| match this.word() {
            "." => this.expect(".").and_then(|()| this.name()).map(|()| "attribute"),
            "(" => this.arguments(true).map(|()| "function call"),
            _ => this.subscript().map(|()| "subscript"),
        };
        while let Some(what) = self.attempt(trailer)? {
            node = self.node(what, first);
        }
        Ok(node)
    }
}
