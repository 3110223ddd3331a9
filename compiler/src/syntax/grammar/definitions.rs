//! Functions, classes, and their parameters.

use super::{Stop, Walk, Walker};
use crate::syntax::TokenKind;

/// What a list of parameters has had so far.
#[derive(Default)]
struct Seen {
    name: bool,
    default: bool,
    slash: bool,
    star: bool,
    double_star: bool,
}

impl Walker<'_> {
    pub(super) fn decorated(&mut self) -> Walk {
        while self.eat("@") {
            self.named_expression()?;
            self.expect_kind(TokenKind::Newline)?;
        }
        let is_async = self.eat("async");
        if self.word() == "def" || self.word() == "class" && !is_async {
            self.definition()
        } else {
            Err(Stop::Unexpected)
        }
    }

    pub(super) fn definition(&mut self) -> Walk {
        let (keyword, is_class) = (self.at, self.word() == "class");
        self.at += 1;
        self.name()?;
        let has_valid_parameters = self.attempt(Self::type_parameters)?.is_some();
        if is_class {
            if has_valid_parameters && self.word() == "(" {
                self.arguments(false)?;
            }
            self.colon()?;
            return self.block_of("class definition", keyword);
        }
        self.insist("(")?;
        self.parameters(")")?;
        self.attempt(|this| this.expect("->").and_then(|()| this.expression()))?;
        self.insist(":")?;
        self.block_of("function definition", keyword)
    }

    pub(super) fn type_parameters(&mut self) -> Walk {
        if !self.eat("[") {
            return Ok(());
        }
        if self.word() == "]" {
            return self.refuse_here("Type parameter list cannot be empty");
        }
        self.items_until("]", |this| {
            let variadic = if this.eat("*") {
                "TypeVarTuple"
            } else if this.eat("**") {
                "ParamSpec"
            } else {
                ""
            };
            this.name()?;
            let colon = this.at;
            if this.eat(":") {
                let limit = if this.expression()?.what == "tuple" { "constraints" } else { "bound" };
                if !variadic.is_empty() {
                    return this.refuse_since(colon, format!("cannot use {limit} with {variadic}"));
                }
            }
            if this.eat("=") {
                if variadic == "TypeVarTuple" { this.starred_or(Self::expression) } else { this.expression() }?;
            }
            Ok(())
        })
    }

    /// Reads up to and including `closer`, which is a colon for a lambda.
    pub(super) fn parameters(&mut self, closer: &str) -> Walk {
        let mut seen = Seen::default();
        self.items_until(closer, |this| match this.word() {
            word if seen.double_star && (this.at_name() || matches!(word, "*" | "**" | "/")) => {
                this.refuse_here("arguments cannot follow var-keyword argument")
            }
            "/" => this.slash(&mut seen),
            "*" | "**" => this.variadic(&mut seen, closer),
            "(" if !seen.default && !seen.slash && !seen.star => {
                let inside = |this: &mut Self| this.items_until(")", |this| this.parameter(closer, false));
                let Some(((), end)) = this.probe(this.at + 1, inside) else { return Err(Stop::Unexpected) };
                let owner = if closer == ":" { "Lambda expression" } else { "Function" };
                this.refuse(this.at, end - 1, format!("{owner} parameters cannot be parenthesized"))
            }
            _ => this.plain_parameter(&mut seen, closer),
        })
    }

    fn parameter(&mut self, closer: &str, may_unpack: bool) -> Walk {
        self.name()?;
        if closer == ")" && self.eat(":") {
            if may_unpack { self.starred_or(Self::expression) } else { self.expression() }?;
        }
        Ok(())
    }

    fn plain_parameter(&mut self, seen: &mut Seen, closer: &str) -> Walk {
        let first = self.at;
        self.parameter(closer, false)?;
        seen.name = true;
        if self.eat("=") {
            if matches!(self.word(), "," | ")") {
                return self.refuse_since(self.at - 1, "expected default value expression");
            }
            seen.default = true;
            self.expression()?;
        } else if seen.default && !seen.star && [",", closer].contains(&self.word()) {
            return self.refuse_since(first, "parameter without a default follows parameter with a default");
        }
        Ok(())
    }

    fn slash(&mut self, seen: &mut Seen) -> Walk {
        if seen.star {
            return self.refuse_here("/ must be ahead of *");
        }
        if std::mem::replace(&mut seen.slash, true) {
            return self.refuse_here("/ may appear only once");
        }
        if !seen.name {
            return if self.next_word() == "," {
                self.refuse_here("at least one argument must precede /")
            } else {
                Err(Stop::Unexpected)
            };
        }
        self.at += 1;
        if self.word() == "*" { self.refuse_here("expected comma between / and *") } else { Ok(()) }
    }

    fn variadic(&mut self, seen: &mut Seen, closer: &str) -> Walk {
        let (star, is_single) = (self.at, self.word() == "*");
        self.at += 1;
        if is_single && seen.star {
            return self.refuse(star, star, "* argument may appear only once");
        }
        *if is_single { &mut seen.star } else { &mut seen.double_star } = true;
        if is_single && !self.at_name() {
            let last = self.at + usize::from(self.word() == ",");
            if self.word_at(last) == closer || last > self.at && self.word_at(last) == "**" {
                let place = if closer == ":" { last } else { star };
                return self.refuse(place, place, "named arguments must follow bare *");
            }
            return Ok(());
        }
        self.parameter(closer, is_single)?;
        let kind = if is_single { "positional" } else { "keyword" };
        if self.word() == "=" {
            self.refuse_here(format!("var-{kind} argument cannot have default value"))
        } else {
            Ok(())
        }
    }
}
