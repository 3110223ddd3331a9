//! Compound statements.

use super::expressions::Purpose;
use super::{Stop, Walk, Walker};
use crate::error::ErrorKind;
use crate::syntax::TokenKind;

impl Walker<'_> {
    /// Says whether it was compound.
    pub(super) fn statement(&mut self) -> Walk<bool> {
        let first = self.at;
        if self.word() == "async" {
            self.at += 1;
            if !matches!(self.word(), "def" | "for" | "with") {
                return Err(Stop::Unexpected);
            }
        }
        let keyword = self.at;
        match self.word() {
            "if" => self.if_statement(),
            "while" => self.conditional_clause().and_then(|()| self.else_clause().map(drop)),
            "for" => self.for_statement(),
            "with" => self.with_statement(),
            "try" => self.try_statement(),
            "def" | "class" => self.definition(),
            "@" => self.decorated(),
            "match" if self.attempt(Self::match_header)?.is_some() => self.cases(keyword),
            _ => {
                self.at = first;
                return self.simple_statements().map(|()| false);
            }
        }?;
        Ok(true)
    }

    /// The colon that ends a clause's header.
    pub(super) fn colon(&mut self) -> Walk {
        if self.kind() == TokenKind::Newline { self.insist(":") } else { self.expect(":") }
    }

    pub(super) fn indent(&mut self, owner: &str, keyword: usize) -> Walk {
        if self.eat_kind(TokenKind::Indent) {
            return Ok(());
        }
        let message = format!("expected an indented block after {owner} on line {}", self.line(keyword));
        Err(Stop::Explained(self.error(self.at, self.at, message).of_kind(ErrorKind::Indentation)))
    }

    pub(super) fn block_of(&mut self, owner: &str, keyword: usize) -> Walk {
        if !self.eat_kind(TokenKind::Newline) {
            return self.simple_statements();
        }
        self.indent(owner, keyword)?;
        while !self.eat_kind(TokenKind::Dedent) {
            self.statement()?;
        }
        Ok(())
    }

    pub(super) fn block(&mut self, keyword: usize) -> Walk {
        self.block_of(&format!("'{}' statement", self.word_at(keyword)), keyword)
    }

    fn conditional_clause(&mut self) -> Walk {
        let keyword = self.at;
        self.at += 1;
        self.named_expression()?;
        self.colon()?;
        self.block(keyword)
    }

    /// Says whether the clause was there.
    fn plain_clause(&mut self, word: &str) -> Walk<bool> {
        let keyword = self.at;
        if !self.eat(word) {
            return Ok(false);
        }
        self.insist(":")?;
        self.block(keyword).map(|()| true)
    }

    fn else_clause(&mut self) -> Walk<bool> {
        let found = self.plain_clause("else")?;
        if found && self.word() == "elif" {
            self.refuse_here("'elif' block follows an 'else' block")
        } else {
            Ok(found)
        }
    }

    fn if_statement(&mut self) -> Walk {
        self.conditional_clause()?;
        while self.word() == "elif" {
            self.conditional_clause()?;
        }
        self.else_clause().map(drop)
    }

    fn for_statement(&mut self) -> Walk {
        let keyword = self.at;
        self.at += 1;
        let target = self.list_of(|this| this.starred_or(Self::arithmetic))?;
        self.check_target(&target, if self.word() == "in" { Purpose::Assign } else { Purpose::Loop })?;
        self.expect("in")?;
        self.star_expressions()?;
        self.colon()?;
        self.block(keyword)?;
        self.else_clause().map(drop)
    }

    fn with_item(&mut self) -> Walk {
        self.expression()?;
        if self.eat("as") {
            let target = self.starred_or(Self::expression)?;
            if matches!(self.word(), "," | ")" | ":") {
                self.check_target(&target, Purpose::Assign)?;
            }
        }
        Ok(())
    }

    fn with_statement(&mut self) -> Walk {
        let keyword = self.at;
        self.at += 1;
        let in_parentheses = |this: &mut Self| {
            this.expect("(")?;
            this.items_until(")", Self::with_item)?;
            this.colon()
        };
        if self.attempt(in_parentheses)?.is_none() {
            self.separated(",", Self::with_item)?;
            self.colon()?;
        }
        self.block(keyword)
    }

    fn try_statement(&mut self) -> Walk {
        self.plain_clause("try")?;
        if !matches!(self.word(), "except" | "finally") {
            return self.refuse_here("expected 'except' or 'finally' block");
        }
        let starred = self.next_word() == "*";
        while self.word() == "except" {
            self.handler(starred)?;
        }
        self.else_clause()?;
        self.plain_clause("finally").map(drop)
    }

    fn handler(&mut self, expect_star: bool) -> Walk {
        let keyword = self.at;
        self.at += 1;
        let (starred, start) = (self.eat("*"), self.at);
        let name = if starred { "except*" } else { "except" };
        if self.word() == ":" || self.kind() == TokenKind::Newline {
            if starred {
                return self.refuse_here("expected one or more exception types");
            }
        } else {
            let classes = self.list_of(Self::expression)?;
            let is_bare_tuple = classes.what == "tuple"
                && classes.parts.first().is_some_and(|part| part.first <= start + usize::from(part.parenthesized));
            if self.eat("as") {
                let target = self.expression()?;
                if is_bare_tuple && self.word() == ":" {
                    return self.refuse_since(start, "multiple exception types must be parenthesized when using 'as'");
                }
                if target.what != "name" && self.word() == ":" {
                    return self.refuse_node(&target, format!("cannot use {name} statement with {}", target.what));
                }
            }
        }
        self.colon()?;
        if starred != expect_star {
            return self.refuse(keyword, start - 1, "cannot have both 'except' and 'except*' on the same 'try'");
        }
        self.block_of(&format!("'{name}' statement"), keyword)
    }
}
