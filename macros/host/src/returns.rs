//! From a Rust function's result to what the builders take.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Result, ReturnType, Type};

use crate::attributes::refuse;
use crate::parameters::{bare, inside, is_class};

/// Wraps `call` so that its result is serialised at once, while what it borrows from is still there.
///
/// `name` is the function's name in Python.
pub fn written(call: TokenStream, output: &ReturnType, name: &str, class: Option<&Type>) -> Result<TokenStream> {
    let ReturnType::Type(_, ty) = output else { return write(call, &syn::parse_quote!(()), class) };
    let end = match name {
        "__next__" if class.is_some() => "StopIteration",
        "__anext__" if class.is_some() => "StopAsyncIteration",
        _ => return write(call, ty, class),
    };
    let (next, item) = match (inside(ty, "Option"), inside(ty, "Result").and_then(|ok| inside(ok, "Option"))) {
        (Some(item), _) => (call, item.clone()),
        (_, Some(item)) => (quote!(#call.transpose()), syn::parse_quote!(Result<#item>)),
        _ => return write(call, ty, class),
    };
    let variable = quote_spanned!(Span::mixed_site()=> item);
    let written = write(variable.clone(), &item, class)?;
    Ok(quote!(#next.map_or_else(|| ::pyweft::signature::Written::raise(#end), |#variable| #written)))
}

fn write(value: TokenStream, ty: &Type, class: Option<&Type>) -> Result<TokenStream> {
    if matches!(bare(ty), Type::Reference(reference) if is_class(&reference.elem, class)) {
        return refuse(ty, "to return the instance, take `this: Instance<Self>` in place of `&self`, and return that");
    }
    let ok = inside(ty, "Result").unwrap_or(ty);
    let (value, shown) = match as_instances(value.clone(), ty, class) {
        Some(wrapped) => wrapped,
        None if is_nameable(ok.to_token_stream()) => (value, quote!(#ok)),
        None => (value, quote!(::pyweft::Object)),
    };
    Ok(quote_spanned!(ty.span()=> ::pyweft::signature::Written::<#shown>::of(#value)))
}

/// Whether the type can be a type argument, which `impl Trait` and `!` cannot.
fn is_nameable(ty: TokenStream) -> bool {
    ty.into_iter().all(|token| match token {
        TokenTree::Group(group) => is_nameable(group.stream()),
        other => !matches!(other.to_string().as_str(), "impl" | "!"),
    })
}

/// If `value` holds values of the class, gives it with each in an `Instance`, and the type that Python then gets.
fn as_instances(value: TokenStream, ty: &Type, class: Option<&Type>) -> Option<(TokenStream, TokenStream)> {
    if is_class(ty, class) {
        return Some((quote!(::pyweft::Instance::new(#value)), quote!(::pyweft::Instance<Self>)));
    }
    let (wrapper, inner) = ["Option", "Result", "Vec"].into_iter().find_map(|it| Some((it, inside(ty, it)?)))?;
    let variable = quote_spanned!(Span::mixed_site()=> inner);
    let (wrapped, shown) = as_instances(variable.clone(), inner, class)?;
    Some(match wrapper {
        "Option" => (quote!(#value.map(|#variable| #wrapped)), quote!(::core::option::Option<#shown>)),
        "Result" => (quote!(#value.map(|#variable| #wrapped)), shown),
        _ => {
            let list = quote!(#value.into_iter().map(|#variable| #wrapped).collect::<::std::vec::Vec<_>>());
            (list, quote!(::std::vec::Vec<#shown>))
        }
    })
}
