//! Derives for native classes, their methods and tracing. Internal to pyweft: nothing here is stable.
//!
//! `docs/builtins.md` describes the options.

#![forbid(unsafe_code)]

mod class;
mod members;
mod parameters;
mod trace;

use proc_macro::TokenStream;

fn expand(result: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    result.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Shows every value that a type holds to the collector and to publishing, and copies the type out of a template.
#[proc_macro_derive(Trace, attributes(trace))]
pub fn derive_trace(item: TokenStream) -> TokenStream {
    expand(syn::parse(item).and_then(|item| trace::derive(&item)))
}

/// Makes a struct a Python class.
#[proc_macro_attribute]
pub fn class(options: TokenStream, item: TokenStream) -> TokenStream {
    expand(syn::parse(item).and_then(|item| class::expand(options.into(), item)))
}

/// Makes every function of an `impl` block a member of the class.
#[proc_macro_attribute]
pub fn methods(table: TokenStream, item: TokenStream) -> TokenStream {
    expand(syn::parse(item).and_then(|item| members::methods(table.into(), item)))
}

/// Makes every function of an `impl` block a function of the named module.
#[proc_macro_attribute]
pub fn functions(module: TokenStream, item: TokenStream) -> TokenStream {
    expand(syn::parse(item).and_then(|item| members::functions(module.into(), item)))
}

/// The doc comment, which becomes `__doc__`.
fn documentation(attributes: &[syn::Attribute]) -> String {
    let lines =
        attributes.iter().filter(|attribute| attribute.path().is_ident("doc")).filter_map(|attribute| match &attribute
            .meta
            .require_name_value()
            .ok()?
            .value
        {
            syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. }) => Some(text.value().trim().to_owned()),
            _ => None,
        });
    lines.filter(|line| !line.starts_with("```")).collect::<Vec<_>>().join("\n")
}

/// Removes the attribute called `name` and gives it back.
fn take_attribute(attributes: &mut Vec<syn::Attribute>, name: &str) -> Option<syn::Attribute> {
    let position = attributes.iter().position(|attribute| attribute.path().is_ident(name))?;
    Some(attributes.remove(position))
}
