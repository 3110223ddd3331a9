//! `# type:` comments, which trees carry only on request.

use ruff_text_size::Ranged;

use super::lower::Lowering;
use super::tokens::{Token, TokenKind};
use crate::TYPE_COMMENTS;
use crate::ast::{Text, TypeIgnore};

/// What follows `ignore`, if the comment is of that kind.
fn ignore_tag(comment: &str) -> Option<&str> {
    comment
        .strip_prefix("ignore")
        .filter(|tag| !tag.starts_with(|next: char| next.is_alphanumeric() || !next.is_ascii()))
}

impl Lowering<'_> {
    /// The tokens in which to look.
    fn commented_tokens(&self) -> &[Token] {
        if self.options.flags & TYPE_COMMENTS == 0 { &[] } else { self.tokens }
    }

    fn text_after_type(&self, token: &Token) -> Option<&str> {
        let comment =
            self.source.text[token.start..token.end].strip_prefix('#').filter(|_| token.kind == TokenKind::Comment)?;
        Some(comment.trim_start().strip_prefix("type:")?.trim_start())
    }

    fn type_comment(&self, token: &Token) -> Option<Text> {
        self.text_after_type(token).filter(|text| ignore_tag(text).is_none()).map(|text| Text(text.into()))
    }

    pub fn type_comment_after(&self, node: &impl Ranged) -> Option<Text> {
        let tokens = self.commented_tokens();
        let later = &tokens[tokens.partition_point(|token| token.start < node.end().to_usize())..];
        self.type_comment(later.iter().find(|token| &self.source.text[token.start..token.end] != ",")?)
    }

    /// The comment between a colon and the `body` after it.
    pub fn type_comment_before(&self, body: &[impl Ranged]) -> Option<Text> {
        let (tokens, start) = (self.commented_tokens(), body.first()?.start().to_usize());
        let earlier = tokens[..tokens.partition_point(|token| token.start < start)].iter().rev();
        earlier
            .take_while(|token| token.kind != TokenKind::Operator)
            .filter_map(|token| self.type_comment(token))
            .last()
    }

    pub fn type_ignores(&self) -> Vec<TypeIgnore> {
        let ignore = |token: &Token| {
            let tag = Text(ignore_tag(self.text_after_type(token)?)?.into());
            Some(TypeIgnore::TypeIgnore { lineno: self.source.line_of(token.start).cast_signed(), tag })
        };
        self.commented_tokens().iter().filter_map(ignore).collect()
    }
}
