//! Turns the parser's strings, f-strings and t-strings into ours.

use ruff_python_ast as ruff;
use ruff_text_size::{Ranged, TextRange};

use super::escapes::{Decoder, Flavour};
use super::lower::Lowering;
use super::tokens::TokenKind;
use crate::ast::{Expr, ExprKind, Text};
use crate::bytecode::{Constant, Span};
use crate::error::Result;

/// Adds text to the parts of a string, joining it to any text before it.
fn push_text(parts: &mut Vec<Expr>, text: Vec<u8>, span: Span, kind: Option<Text>) {
    if let Some(Expr { kind: ExprKind::Constant { value: Constant::Str(before), .. }, span: whole }) = parts.last_mut()
    {
        before.extend(text);
        (whole.end_line, whole.end_column) = (span.end_line, span.end_column);
    } else {
        parts.push(Expr { kind: ExprKind::Constant { value: Constant::Str(text), kind }, span });
    }
}

fn without_empty_text(mut parts: Vec<Expr>) -> Vec<Expr> {
    parts.retain(|part| !matches!(&part.kind, ExprKind::Constant { value, .. } if !value.is_true()));
    parts
}

impl Lowering<'_> {
    pub fn literals(&mut self, tokens: impl IntoIterator<Item = TextRange>) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        let mut decoder = Decoder { source: self.source, warnings: self.warnings, out: &mut out };
        tokens.into_iter().try_for_each(|token| decoder.literal(token.into()))?;
        Ok(out)
    }

    fn kind_of(&self, literal: &impl Ranged) -> Option<Text> {
        self.source.text[literal.range()].starts_with('u').then(|| Text("u".into()))
    }

    pub fn plain_string(&mut self, node: &ruff::ExprStringLiteral) -> Result<ExprKind> {
        let value = Constant::Str(self.literals(node.value.iter().map(Ranged::range))?);
        Ok(ExprKind::Constant { value, kind: self.kind_of(node) })
    }

    pub fn formatted_string(&mut self, node: &ruff::ExprFString) -> Result<ExprKind> {
        let mut parts = Vec::new();
        for part in node.value.iter() {
            match part {
                ruff::FStringPart::Literal(literal) => {
                    push_text(&mut parts, self.literals([literal.range])?, self.span(literal), self.kind_of(literal));
                }
                ruff::FStringPart::FString(string) => {
                    self.elements(&string.elements, string.flags.prefix().is_raw(), false, &mut parts)?;
                }
            }
        }
        Ok(ExprKind::JoinedStr { values: without_empty_text(parts) })
    }

    pub fn template_string(&mut self, node: &ruff::ExprTString) -> Result<ExprKind> {
        let mut parts = Vec::new();
        for string in node.value.iter() {
            self.elements(&string.elements, string.flags.prefix().is_raw(), true, &mut parts)?;
        }
        Ok(ExprKind::TemplateStr { values: without_empty_text(parts) })
    }

    fn elements(
        &mut self,
        elements: &[ruff::InterpolatedStringElement],
        raw: bool,
        template: bool,
        parts: &mut Vec<Expr>,
    ) -> Result<()> {
        for element in elements {
            // The list of parts doubles as it grows.
            self.source.budget.take(4 * size_of::<Expr>())?;
            match element {
                ruff::InterpolatedStringElement::Literal(literal) => {
                    let mut out = Vec::new();
                    let mut decoder = Decoder { source: self.source, warnings: self.warnings, out: &mut out };
                    decoder.text(
                        literal.range.into(),
                        Flavour { raw, bytes: false, braces: true },
                        literal.range.into(),
                    )?;
                    push_text(parts, out, self.span(literal), None);
                }
                ruff::InterpolatedStringElement::Interpolation(field) => self.field(field, raw, template, parts)?,
            }
        }
        Ok(())
    }

    fn field(
        &mut self,
        field: &ruff::InterpolatedElement,
        raw: bool,
        template: bool,
        parts: &mut Vec<Expr>,
    ) -> Result<()> {
        let value = self.child(&field.expression)?;
        let mut conversion = field.conversion as i32;
        let mut format_spec = None;
        if let Some(spec) = &field.format_spec {
            let mut values = Vec::new();
            self.nested(|this| this.elements(&spec.elements, raw, false, &mut values))?;
            let span = self.source.span(spec.start().to_usize() - 1, spec.end().to_usize());
            format_spec =
                Some(Box::new(Expr { kind: ExprKind::JoinedStr { values: without_empty_text(values) }, span }));
        }
        let mut code = String::new();
        if template || field.debug_text.is_some() {
            let (start, end) = (field.start().to_usize() + 1, self.end_of_code(field));
            self.source.budget.take(3 * (end - start))?;
            code = self.text_without_comments(start, end);
            if field.debug_text.is_some() {
                push_text(parts, code.clone().into(), self.source.span(start, end), None);
                conversion = if conversion < 0 && format_spec.is_none() { b'r'.into() } else { conversion };
            }
        }
        let kind = if template {
            let code = Constant::text(code.trim_end_matches(|last: char| last.is_whitespace() || last == '='));
            ExprKind::Interpolation { value, str: code, conversion, format_spec }
        } else {
            ExprKind::FormattedValue { value, conversion, format_spec }
        };
        parts.push(Expr { kind, span: self.span(field) });
        Ok(())
    }

    /// The offset of the `!`, `:` or `}` that follows a field's expression.
    fn end_of_code(&self, field: &ruff::InterpolatedElement) -> usize {
        let after = self.tokens.partition_point(|token| token.start < field.expression.end().to_usize());
        let mut later = self.tokens[after..].iter();
        let end = later.find(|token| matches!(&self.source.text[token.start..token.end], "!" | ":" | "}"));
        end.map_or(field.expression.end().to_usize(), |token| token.start)
    }

    fn text_without_comments(&self, mut start: usize, end: usize) -> String {
        let first = self.tokens.partition_point(|token| token.start < start);
        let inside = self.tokens[first..].iter().take_while(|token| token.end <= end);
        let mut text = String::new();
        for comment in inside.filter(|token| token.kind == TokenKind::Comment) {
            text += &self.source.text[start..comment.start];
            start = comment.end;
        }
        text + &self.source.text[start..end]
    }
}
