//! `# type:` comments, which trees carry only on request.

use ruff_text_size::Ranged;

use super::lower::Lowering;
use super::tokens::{Token, TokenKind};
use crate::TYPE_COMMENTS;
use crate::ast::{Text, TypeIgnore};
use crate::error::Result;

/// What follows `ignore`, if the comment is of that kind.
fn ignore_tag(comment: &str) -> Option<&str> {
    comment
        .strip_prefix("ignore")
        .filter(|tag| !tag.starts_with(|next: char| next.is_alphanumeric() || !next.is_ascii()))
}

impl<'a> Lowering<'a> {
    /// The tokens in which to look.
    fn commented_tokens(&self) -> &'a [Token] {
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

    /// Takes the comment, if it is a type, for the node that is being made.
    fn claim(&mut self, token: &Token) -> Option<Text> {
        self.type_comment(token).inspect(|_| _ = self.claimed_comments.insert(token.start))
    }

    pub fn refuse_stray_type_comments(&self) -> Result<()> {
        let is_stray =
            |token: &&Token| !self.claimed_comments.contains(&token.start) && self.type_comment(token).is_some();
        let stray = self.commented_tokens().iter().find(is_stray);
        stray.map_or(Ok(()), |token| Err(self.source.error(token.start, token.end, "invalid syntax")))
    }

    pub fn type_comment_after(&mut self, node: &impl Ranged) -> Option<Text> {
        let tokens = self.commented_tokens();
        let later = &tokens[tokens.partition_point(|token| token.start < node.end().to_usize())..];
        self.claim(later.iter().find(|token| &self.source.text[token.start..token.end] != ",")?)
    }

    /// The comment between a colon and the `body` after it.
    pub fn type_comment_before(&mut self, body: &[impl Ranged]) -> Option<Text> {
        let (tokens, start) = (self.commented_tokens(), body.first()?.start().to_usize());
        let earlier = tokens[..tokens.partition_point(|token| token.start < start)].iter().rev();
        let between = earlier.take_while(|token| token.kind != TokenKind::Operator);
        self.claim(between.filter(|token| self.type_comment(token).is_some()).last()?)
    }

    pub fn type_ignores(&self) -> Vec<TypeIgnore> {
        let ignore = |token: &Token| {
            let tag = Text(ignore_tag(self.text_after_type(token)?)?.into());
            Some(TypeIgnore::TypeIgnore { lineno: self.source.line_of(token.start).cast_signed(), tag })
        };
        self.commented_tokens().iter().filter_map(ignore).collect()
    }
}
