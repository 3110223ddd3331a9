//! `match` and its patterns.

use super::{Stop, Walk, Walker};
use crate::syntax::TokenKind;

impl Walker<'_> {
    pub(super) fn match_header(&mut self) -> Walk {
        // `match -x` and `match (x)` are also expressions.
        let whole_line = |this: &mut Self| this.simple_statements();
        if self.probe(self.at, whole_line).is_some() {
            return Err(Stop::Unexpected);
        }
        self.at += 1;
        if self.list_of(Self::star_named_expression).map(|subject| subject.what == "starred")? {
            return Err(Stop::Unexpected);
        }
        self.colon()?;
        self.expect_kind(TokenKind::Newline)
    }

    pub(super) fn cases(&mut self, keyword: usize) -> Walk {
        self.indent("'match' statement", keyword)?;
        while !self.eat_kind(TokenKind::Dedent) {
            let keyword = self.at;
            self.expect("case")?;
            self.first_of_open_sequence()?;
            while self.eat(",") && !matches!(self.word(), ":" | "if") {
                self.sequence_item()?;
            }
            if self.eat("if") {
                self.named_expression()?;
            }
            self.colon()?;
            self.block(keyword)?;
        }
        Ok(())
    }

    /// Without square brackets, only a comma makes a sequence, and a star needs one.
    fn first_of_open_sequence(&mut self) -> Walk {
        let is_star = self.word() == "*";
        self.sequence_item()?;
        if is_star && self.word() != "," { Err(Stop::Unexpected) } else { Ok(()) }
    }

    fn sequence_item(&mut self) -> Walk {
        if self.eat("*") { self.name() } else { self.pattern() }
    }

    fn pattern(&mut self) -> Walk {
        self.separated("|", Self::closed_pattern)?;
        if !self.eat("as") {
            return Ok(());
        }
        if self.word() == "_" {
            return self.refuse_here("cannot use '_' as a target");
        }
        if self.at_name() && !matches!(self.next_word(), "." | "(" | "=") {
            return self.name();
        }
        let target = self.expression()?;
        self.refuse_node(&target, format!("cannot use {} as pattern target", target.what))
    }

    fn closed_pattern(&mut self) -> Walk {
        if self.eat("_") {
            Ok(())
        } else if self.eat("(") {
            if self.word() == "*" {
                self.first_of_open_sequence()?;
                self.expect(",")?;
            }
            self.items_until(")", Self::sequence_item)
        } else if self.eat("[") {
            self.items_until("]", Self::sequence_item)
        } else if self.eat("{") {
            self.items_until("}", Self::mapping_item)
        } else if self.at_name() {
            self.separated(".", Self::name)?;
            if self.eat("(") { self.class_arguments() } else { Ok(()) }
        } else {
            self.literal()
        }
    }

    fn mapping_item(&mut self) -> Walk {
        if self.eat("**") {
            self.require(self.at_name() && self.word() != "_")?;
            self.eat(",");
            return if self.word() == "}" { Ok(()) } else { Err(Stop::Unexpected) };
        }
        if self.advance_if(self.at_name()) {
            self.expect(".")?;
            self.separated(".", Self::name)?;
        } else {
            self.literal()?;
        }
        self.expect(":")?;
        self.pattern()
    }

    fn class_arguments(&mut self) -> Walk {
        let mut after_keyword = false;
        self.items_until(")", |this| {
            let (first, is_keyword) = (this.at, this.at_name() && this.next_word() == "=");
            this.at += if is_keyword { 2 } else { 0 };
            this.pattern()?;
            if after_keyword && !is_keyword {
                while this.word() == ","
                    && this.word_at(this.at + 2) != "="
                    && let Some(((), end)) = this.probe(this.at + 1, Self::pattern)
                {
                    this.at = end;
                }
                return this.refuse_since(first, "positional patterns follow keyword patterns");
            }
            after_keyword = is_keyword;
            Ok(())
        })
    }

    fn literal(&mut self) -> Walk {
        if matches!(self.kind(), TokenKind::String | TokenKind::StringStart(_)) {
            return self.strings().map(drop);
        }
        if self.advance_if(matches!(self.word(), "None" | "True" | "False")) {
            return Ok(());
        }
        let is_imaginary = |this: &Self| this.source.text[..this.tokens[this.at - 1].end].ends_with(['j', 'J']);
        self.eat("-");
        self.expect_kind(TokenKind::Number)?;
        if matches!(self.word(), "+" | "-") {
            if is_imaginary(self) {
                return self.refuse_since(self.at - 1, "real number required in complex literal");
            }
            self.at += 1;
            self.expect_kind(TokenKind::Number)?;
            if !is_imaginary(self) {
                return self.refuse_since(self.at - 1, "imaginary number required in complex literal");
            }
        }
        Ok(())
    }
}
