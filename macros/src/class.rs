//! `#[class]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::parse::Parser;
use syn::{Expr, ExprArray, Fields, ItemStruct, LitInt, LitStr, Path, parse_quote};

const FLAGS: &[&str] = &[
    "subclassable",
    "dict",
    "weakrefs",
    "finalizer",
    "sequence",
    "mapping",
    "match_self",
    "unhashable",
    "binds_self",
    "immutable",
];

#[derive(Default)]
struct Options {
    name: Option<LitStr>,
    module: Option<LitStr>,
    base: Option<Path>,
    second_base: Option<Path>,
    tables: Vec<Expr>,
    members: u16,
    flags: Vec<syn::Ident>,
    call: Option<Path>,
    finalize_if: Option<Path>,
    on_freeze: Option<Path>,
    tail: Option<syn::Type>,
    holds: Option<Path>,
    extends: bool,
}

fn parse(tokens: TokenStream) -> syn::Result<Options> {
    let mut options = Options::default();
    let parser = syn::meta::parser(|option| {
        match option.path.require_ident()?.to_string().as_str() {
            "name" => options.name = Some(option.value()?.parse()?),
            "module" => options.module = Some(option.value()?.parse()?),
            "base" => options.base = Some(option.value()?.parse()?),
            "holds" => options.holds = Some(option.value()?.parse()?),
            "second_base" => options.second_base = Some(option.value()?.parse()?),
            "extends" => (options.base, options.extends) = (Some(option.value()?.parse()?), true),
            "methods" if option.input.peek(syn::Token![=]) => {
                options.tables.extend(option.value()?.parse::<ExprArray>()?.elems);
            }
            "methods" => options.tables.push(parse_quote!(methods)),
            "members" => options.members = option.value()?.parse::<LitInt>()?.base10_parse()?,
            "call" => options.call = Some(option.value()?.parse()?),
            "finalize_if" => options.finalize_if = Some(option.value()?.parse()?),
            "on_freeze" => options.on_freeze = Some(option.value()?.parse()?),
            "tail" => options.tail = Some(option.value()?.parse()?),
            flag if FLAGS.contains(&flag) => options.flags.push(format_ident!("{}", flag.to_uppercase())),
            _ => return Err(option.error("unknown class option")),
        }
        Ok(())
    });
    parser.parse2(tokens)?;
    Ok(options)
}

pub fn expand(options: TokenStream, mut item: ItemStruct) -> syn::Result<TokenStream> {
    let options = parse(options)?;
    let objects = quote!(::pyweft_objects);
    let rust_name = item.ident.clone();
    let name = options.name.map_or_else(|| rust_name.to_string(), |name| name.value());
    let module = options.module.map_or_else(|| "builtins".to_owned(), |module| module.value());
    let doc = crate::documentation(&item.attrs);
    let is_root = name == "object" && module == "builtins";
    let base = options.base.map_or_else(|| quote!(#objects::Object), |base| quote!(#base));
    let bases = match options.second_base {
        _ if is_root => quote!(),
        Some(second) => quote!(<#base as #objects::Class>::CLASS, <#second as #objects::Class>::CLASS),
        None => quote!(<#base as #objects::Class>::CLASS),
    };
    let like = options.holds.map_or(base.clone(), |holder| quote!(#holder));
    let inherited =
        if is_root { quote!(#objects::support::Layout::ROOT) } else { quote!(<#like as #objects::Class>::LAYOUT) };
    let (flags, members, tables) = (options.flags, options.members, options.tables);
    let mut layout = quote!(#inherited.derive(0 #(| #objects::class_flags::#flags)*, #members));
    let mut payload = TokenStream::new();
    if is_root || !matches!(item.fields, Fields::Unit) {
        let extends = options.extends;
        layout = quote!(#layout.holding::<#rust_name>(#extends));
        payload = quote! {
            // SAFETY: `LAYOUT` describes this struct, which starts with the payload that it extends.
            unsafe impl #objects::Payload for #rust_name {}
        };
        if extends {
            let first = item.fields.members().next();
            payload.extend(quote!(const _: fn(&#rust_name) -> *const #base = |payload| &raw const payload.#first;));
        }
        if extends || options.tail.is_some() {
            item.attrs.push(parse_quote!(#[repr(C)]));
        }
    }
    if let Some(tail) = options.tail {
        layout = quote!(#layout.with_tail::<#tail>());
    }
    if let Some(call) = options.call {
        layout = quote!(#layout.called_by(#call));
    }
    if let Some(condition) = options.finalize_if {
        layout = quote!(#layout.finalized_if(|object| object.downcast::<#rust_name>().is_some_and(#condition)));
    }
    if let Some(prepare) = options.on_freeze {
        // SAFETY: the layout's functions are called only with objects of that layout, and this one with sole access.
        layout = quote!(#layout.frozen_by(|payload| #prepare(unsafe { &mut *payload.cast::<#rust_name>() })));
    }
    Ok(quote! {
        #item
        #payload
        const _: () = {
            static CLASS: #objects::support::Static<#objects::Type> = #objects::Type::native::<#rust_name>(
                #objects::support::NativeClass {
                    name: #name,
                    module: #module,
                    doc: #doc,
                    bases: &[#bases],
                    tables: &[#(#rust_name::#tables),*],
                },
            );
            // SAFETY: `CLASS` is built from `LAYOUT` and lives for ever.
            unsafe impl #objects::Class for #rust_name {
                const CLASS: #objects::support::ClassPointer =
                    unsafe { #objects::support::ClassPointer::new(&raw const CLASS) };
                const LAYOUT: #objects::support::Layout = #layout;
            }
        };
    })
}
