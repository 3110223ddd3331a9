//! The attribute macros that `pyweft` re-exports and documents. They expand to calls of its `Class` and `Module`.

#![forbid(unsafe_code)]

mod attributes;
mod class;
mod function;
mod parameters;
mod returns;
#[cfg(test)]
mod tests;

use proc_macro::TokenStream;

#[proc_macro_attribute]
pub fn class(options: TokenStream, item: TokenStream) -> TokenStream {
    class::expand(options.into(), item.into()).into()
}

#[proc_macro_attribute]
pub fn function(options: TokenStream, item: TokenStream) -> TokenStream {
    function::expand(options.into(), item.into()).into()
}
