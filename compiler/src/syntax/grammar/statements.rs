//! Simple statements.

use super::expressions::Purpose;
use super::{Node, Stop, Walk, Walker};
use crate::syntax::TokenKind;

impl Walker<'_> {
    pub(super) fn simple_statements(&mut self) -> Walk {
        loop {
            self.simple_statement()?;
            if !self.eat(";") || self.kind() == TokenKind::Newline {
                return self.expect_kind(TokenKind::Newline);
            }
        }
    }

    pub(super) fn simple_statement(&mut self) -> Walk {
        let (first, keyword) = (self.at, self.word());
        if keyword == "type" && self.token(1).kind == TokenKind::Name && self.attempt(Self::type_alias)?.is_some() {
            return Ok(());
        }
        self.at += 1;
        match keyword {
            "pass" | "break" | "continue" => Ok(()),
            "return" if self.starts_item() => self.star_expressions().map(drop),
            "raise" | "assert" if self.starts_expression() => {
                self.expression()?;
                if self.eat(if keyword == "raise" { "from" } else { "," }) {
                    self.expression().map(drop)
                } else {
                    Ok(())
                }
            }
            "return" | "raise" => Ok(()),
            "assert" => Err(Stop::Unexpected),
            "global" | "nonlocal" => self.separated(",", Self::name),
            "del" => self.star_expressions().and_then(|targets| self.check_target(&targets, Purpose::Delete)),
            "import" => self.import(first),
            "from" => self.import_from(),
            _ => {
                self.at = first;
                self.assignment()
            }
        }
    }

    pub(super) fn separated(&mut self, separator: &str, mut item: impl FnMut(&mut Self) -> Walk) -> Walk {
        item(self)?;
        while self.eat(separator) {
            item(self)?;
        }
        Ok(())
    }

    fn type_alias(&mut self) -> Walk {
        self.at += 1;
        self.name()?;
        self.type_parameters()?;
        self.expect("=")?;
        self.expression().map(drop)
    }

    /// Or an expression on its own.
    fn assignment(&mut self) -> Walk {
        let first = self.at;
        let mut target = self.value()?;
        match self.word() {
            ":" => return self.annotation(&target),
            "+=" | "-=" | "*=" | "/=" | "//=" | "%=" | "@=" | "&=" | "|=" | "^=" | "<<=" | ">>=" | "**=" => {
                self.at += 1;
                self.value()?;
                if !target.is_single_target() {
                    return self.refuse_node(
                        &target,
                        format!("'{}' is an illegal expression for augmented assignment", target.what),
                    );
                }
            }
            ":=" => self.check_as_condition(first)?,
            _ => {}
        }
        while self.word() == "=" {
            if target.bad_target(Purpose::Assign).is_some() {
                self.check_as_condition(first)?;
            }
            if target.what == "yield expression" && !target.parenthesized {
                return self.refuse_node(&target, "assignment to yield expression not possible");
            }
            self.check_target(&target, Purpose::Assign)?;
            self.at += 1;
            target = self.value()?;
        }
        Ok(())
    }

    /// Reads a faulty assignment again, in case a comparison was meant.
    fn check_as_condition(&mut self, first: usize) -> Walk {
        let before = (std::mem::replace(&mut self.at, first), self.furthest);
        self.attempt(|this| this.list_of(Self::star_named_expression))?;
        (self.at, self.furthest) = before;
        Ok(())
    }

    fn annotation(&mut self, target: &Node) -> Walk {
        if !target.is_single_target() {
            if self.probe(self.at + 1, Self::expression).is_none() || target.what == "starred" {
                return Err(Stop::Unexpected);
            }
            let is_bare_tuple = target.parts.first().is_some_and(|part| part.first == target.first);
            let shown = if is_bare_tuple { &target.parts[0] } else { target };
            return match target.what {
                "list" | "tuple" => {
                    self.refuse_node(shown, format!("only single target (not {}) can be annotated", target.what))
                }
                _ => self.refuse_node(target, "illegal target for annotation"),
            };
        }
        self.at += 1;
        self.expression()?;
        if self.eat("=") { self.value().map(drop) } else { Ok(()) }
    }

    fn require_names(&self) -> Walk {
        if self.kind() == TokenKind::Newline {
            self.refuse_here("Expected one or more names after 'import'")
        } else {
            Ok(())
        }
    }

    fn import_alias(&mut self) -> Walk {
        if !self.eat("as") {
            return Ok(());
        }
        let ends = matches!(self.next_word(), "," | ")" | ";") || self.token(1).kind == TokenKind::Newline;
        if !(self.at_name() && ends)
            && let Some(target) = self.attempt(Self::expression)?
        {
            return self.refuse_node(&target, format!("cannot use {} as import target", target.what));
        }
        self.name()
    }

    fn import(&mut self, first: usize) -> Walk {
        self.require_names()?;
        let mut renames = false;
        self.separated(",", |this| {
            this.separated(".", Self::name)?;
            renames |= this.word() == "as";
            this.import_alias()
        })?;
        if !renames
            && self.word() == "from"
            && let Some(((), end)) = self.probe(self.at + 1, |this| this.separated(".", Self::name))
        {
            return self.refuse(first, end - 1, "Did you mean to use 'from ... import ...' instead?");
        }
        Ok(())
    }

    fn import_from(&mut self) -> Walk {
        let start = self.at;
        while self.eat(".") || self.eat("...") {}
        if self.at == start || self.word() != "import" {
            self.separated(".", Self::name)?;
        }
        let is_future = self.word_at(start) == "__future__";
        self.expect("import")?;
        self.require_names()?;
        let item = |this: &mut Self| {
            this.barry |= is_future && this.word() == "barry_as_FLUFL";
            this.name().and_then(|()| this.import_alias())
        };
        if self.eat("*") {
            return Ok(());
        }
        if self.eat("(") {
            return if self.word() == ")" { Err(Stop::Unexpected) } else { self.items_until(")", item) };
        }
        self.separated(",", |this| match this.kind() {
            TokenKind::Newline => this.refuse_here("trailing comma not allowed without surrounding parentheses"),
            _ => item(this),
        })
    }
}
