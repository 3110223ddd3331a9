//! Reads the macros' own attributes, and doc comments.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, Parser};
use syn::{Attribute, Error, Expr, ExprLit, Ident, Lit, LitStr, Meta, Result};

const OWN: &[&str] = &[
    "annotation",
    "args",
    "blocking",
    "default",
    "getter",
    "keyword_only",
    "kwargs",
    "new",
    "positional_only",
    "rename",
    "returns",
    "setter",
    "short",
    "skip",
];

const PYTHON_KEYWORDS: &[&str] = &[
    "False", "None", "True", "and", "as", "assert", "async", "await", "break", "class", "continue", "def", "del",
    "elif", "else", "except", "finally", "for", "from", "global", "if", "import", "in", "is", "lambda", "nonlocal",
    "not", "or", "pass", "raise", "return", "try", "while", "with", "yield",
];

pub fn refuse<T>(place: impl ToTokens, message: impl std::fmt::Display) -> Result<T> {
    Err(Error::new_spanned(place, message))
}

/// The macros' own attributes on one item or parameter. Each is removed as it is read.
pub struct Marks(Vec<Attribute>);

impl Marks {
    /// Takes them out of `attributes`, since the compiler does not know them.
    pub fn take(attributes: &mut Vec<Attribute>) -> Marks {
        Marks(attributes.extract_if(.., |it| OWN.iter().any(|name| it.path().is_ident(name))).collect())
    }

    fn remove(&mut self, name: &str) -> Option<Attribute> {
        self.0.iter().position(|it| it.path().is_ident(name)).map(|place| self.0.remove(place))
    }

    pub fn flag(&mut self, name: &str) -> Result<bool> {
        self.remove(name).map_or(Ok(false), |it| it.meta.require_path_only().map(|_| true))
    }

    pub fn value<T: Parse>(&mut self, name: &str) -> Result<Option<T>> {
        self.remove(name).map(|it| it.parse_args()).transpose()
    }

    /// The name in Python: that of `#[rename]`, or else `own`.
    pub fn name(&mut self, own: &Ident) -> Result<String> {
        python_name(self.value("rename")?, own)
    }

    /// Refuses any attribute that has not been read.
    pub fn finish(self, subject: &str) -> Result<()> {
        let Some(left) = self.0.first() else { return Ok(()) };
        refuse(left, format_args!("`#[{}]` does not apply to {subject}", left.path().to_token_stream()))
    }
}

pub fn python_name(given: Option<LitStr>, own: &Ident) -> Result<String> {
    let (name, span) = given.map_or_else(|| (own.unraw().to_string(), own.span()), |it| (it.value(), it.span()));
    check_name(name, span)
}

pub fn check_name(name: String, span: Span) -> Result<String> {
    if PYTHON_KEYWORDS.contains(&name.as_str()) {
        Err(Error::new(span, format_args!("`{name}` is a keyword in Python: add `#[rename(\"{name}_\")]`")))
    } else if !Ident::parse_any.parse_str(&name).is_ok_and(|parsed| parsed.unraw() == name) {
        Err(Error::new(span, format_args!("`{name}` is not a Python name")))
    } else {
        Ok(name)
    }
}

/// Reads the `name = "..."` between the macro's own parentheses.
pub fn name_option(options: TokenStream) -> Result<Option<LitStr>> {
    let mut name = None;
    let parser = syn::meta::parser(|option| {
        if !option.path.is_ident("name") {
            return Err(option.error("the only option is `name = \"...\"`"));
        }
        name = Some(option.value()?.parse()?);
        Ok(())
    });
    parser.parse2(options).map(|()| name)
}

/// The lines of the doc comment, as expressions for `concat!`.
pub fn doc_lines(attributes: &[Attribute]) -> Vec<TokenStream> {
    let line = |attribute: &Attribute| match &attribute.meta {
        Meta::NameValue(doc) if doc.path.is_ident("doc") => Some(match &doc.value {
            Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => {
                let text = text.value();
                text.strip_prefix(' ').unwrap_or(&text).to_token_stream()
            }
            computed => computed.to_token_stream(),
        }),
        _ => None,
    };
    attributes.iter().filter_map(line).collect()
}

/// The builder's call that sets the docstring, if there is one.
pub fn doc_call(lines: &[TokenStream]) -> Option<TokenStream> {
    lines.split_first().map(|(first, rest)| quote!(.doc(::core::concat!(#first #(, "\n", #rest)*))))
}
