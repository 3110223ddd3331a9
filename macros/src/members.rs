//! `#[methods]` and `#[functions]`: a table of built-in objects, one for each function of an `impl` block.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Ident, ImplItem, ImplItemFn, ItemImpl, LitStr};

use crate::parameters::Parameters;
use crate::{documentation, take_attribute};

/// Special methods that CPython shows as ordinary methods, not as slot wrappers.
const SLOT_NAMES: &str = "repr hash call str getattribute setattr delattr lt le eq ne gt ge iter next get set delete \
    init del await aiter anext buffer release_buffer neg pos abs bool invert int float index len getitem setitem \
    delitem contains divmod rdivmod";
const OPERATORS: &str = "add sub mul matmul truediv floordiv mod pow lshift rshift and or xor";

fn is_slot(name: &str) -> bool {
    let Some(bare) = name.strip_prefix("__").and_then(|name| name.strip_suffix("__")) else { return false };
    let is_operator = |name: &str| OPERATORS.split(' ').any(|operator| operator == name);
    SLOT_NAMES.split_whitespace().any(|slot| slot == bare)
        || is_operator(bare)
        || bare.strip_prefix(['r', 'i']).is_some_and(is_operator)
}

pub fn methods(table: TokenStream, item: ItemImpl) -> syn::Result<TokenStream> {
    let table = if table.is_empty() { format_ident!("methods") } else { syn::parse2(table)? };
    expand(&table, None, item)
}

pub fn functions(module: TokenStream, item: ItemImpl) -> syn::Result<TokenStream> {
    expand(&format_ident!("functions"), Some(syn::parse2(module)?), item)
}

struct Member {
    name: String,
    doc: String,
    kind: &'static str,
    signature: Ident,
    wrapper: Ident,
    extras: TokenStream,
}

fn kind_of(function: &mut ImplItemFn, name: &str, in_module: bool) -> &'static str {
    let marked = [
        ("getter", "Getter"),
        ("field", "Field"),
        ("setter", "Setter"),
        ("class_method", "ClassMethod"),
        ("static_method", "Function"),
        ("class_attribute", "ClassAttribute"),
        ("sequence", "SequenceSlot"),
    ];
    match marked.into_iter().find(|(attribute, _)| take_attribute(&mut function.attrs, attribute).is_some()) {
        Some((_, kind)) => kind,
        None if in_module => "Function",
        None if name == "__new__" => "Constructor",
        None if is_slot(name) => "Slot",
        None => "Method",
    }
}

fn expand(table: &Ident, module: Option<LitStr>, mut item: ItemImpl) -> syn::Result<TokenStream> {
    let support = quote!(::pyweft_objects::support);
    let target = item.self_ty.clone();
    let owner = match &module {
        Some(module) => quote!(#support::Owner::Module(#module)),
        None => quote!(#support::Owner::Class(<#target as ::pyweft_objects::Class>::CLASS)),
    };
    let mut definitions = TokenStream::new();
    let mut members: Vec<Member> = Vec::new();
    for (index, function) in item.items.iter_mut().enumerate() {
        let ImplItem::Fn(function) = function else { continue };
        let rust_name = function.sig.ident.clone();
        let name = match take_attribute(&mut function.attrs, "rename") {
            Some(attribute) => attribute.parse_args::<LitStr>()?.value(),
            None => rust_name.unraw().to_string(),
        };
        let kind = kind_of(function, &name, module.is_some());
        let mut parameters = Parameters::take(&mut function.sig, !matches!(kind, "Function" | "ClassAttribute"))?;
        parameters.has_short_errors = take_attribute(&mut function.attrs, "short_errors").is_some();
        let (signature, wrapper) = (format_ident!("SIGNATURE_{index}"), format_ident!("call_{index}"));
        let (binding, arguments) = parameters.binding(&signature, &target, kind);
        let description = parameters.description(&name, &owner, kind);
        let mut extras = TokenStream::new();
        let mut finish = quote!(#support::IntoResult::into_result);
        if name == "__next__" {
            finish = quote!(#support::item_or_stop);
            let direct = format_ident!("next_{index}");
            extras = quote!(.advanced_by(#direct));
            let receiver = parameters.receiver(&signature, &target, kind);
            definitions.extend(quote! {
                fn #direct(
                    this: &::pyweft_objects::Value,
                    t: &mut ::pyweft_objects::Thread,
                ) -> ::pyweft_objects::PyResult<Option<::pyweft_objects::Value>> {
                    #receiver
                    <#target>::#rust_name(#(#arguments),*)
                }
            });
        }
        definitions.extend(quote! {
            static #signature: #support::Signature = #description;
            fn #wrapper(
                values: &[::pyweft_objects::Value],
                names: &[::pyweft_objects::Value],
                t: &mut ::pyweft_objects::Thread,
            ) -> ::pyweft_objects::PyResult<::pyweft_objects::Value> {
                let args = ::pyweft_objects::Args::from_parts(values, names);
                #binding
                #finish(<#target>::#rust_name(#(#arguments),*))
            }
        });
        function.attrs.push(syn::parse_quote!(#[allow(clippy::too_many_arguments, clippy::wrong_self_convention)]));
        // The wrapper is usually its only caller, but is compiled in another unit.
        if !function.attrs.iter().any(|attribute| attribute.path().is_ident("inline")) {
            let is_hot = name == "__next__";
            function.attrs.push(if is_hot {
                syn::parse_quote!(#[inline(always)])
            } else {
                syn::parse_quote!(#[inline])
            });
        }
        if kind == "Setter" {
            let attribute = name.strip_prefix("set_").unwrap_or(&name);
            let getter = members.iter_mut().find(|member| member.name == attribute);
            let getter = getter.ok_or_else(|| syn::Error::new_spanned(&rust_name, "no getter comes before this"))?;
            let deletable = parameters.all_optional();
            getter.extras = quote!(.set_by(#wrapper, #deletable));
        } else {
            members.push(Member { name, doc: documentation(&function.attrs), kind, signature, wrapper, extras });
        }
    }
    let count = members.len();
    let entries = members.iter().map(|Member { doc, signature, wrapper, extras, kind, .. }| {
        let kind = format_ident!("{kind}");
        quote!(#support::Builtin::fixed(#support::Kind::#kind, &#support::Definition::new(&#signature, #doc, #wrapper)#extras))
    });
    Ok(quote! {
        #item
        impl #target {
            #[doc(hidden)]
            #[allow(unused_variables)]
            pub fn #table() -> &'static [#support::Static<#support::Builtin>] {
                #definitions
                static TABLE: [#support::Static<#support::Builtin>; #count] = [#(#entries),*];
                &TABLE
            }
        }
    })
}
