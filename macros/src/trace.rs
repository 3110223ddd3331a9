//! `#[derive(Trace)]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Data, DeriveInput, Fields, parse_quote};

pub fn derive(item: &DeriveInput) -> syn::Result<TokenStream> {
    let name = &item.ident;
    let variants: Vec<(TokenStream, &Fields)> = match &item.data {
        Data::Struct(data) => vec![(quote!(Self), &data.fields)],
        Data::Enum(data) => data
            .variants
            .iter()
            .map(|variant| {
                let variant_name = &variant.ident;
                (quote!(Self::#variant_name), &variant.fields)
            })
            .collect(),
        Data::Union(_) => return Err(syn::Error::new_spanned(name, "a union cannot be traced")),
    };
    let mut traced_types = Vec::new();
    let mut arms = Vec::new();
    for (path, fields) in variants {
        let members = fields.members();
        let bindings: Vec<_> = (0..fields.len()).map(|index| format_ident!("field{index}")).collect();
        let mut visits = Vec::new();
        for (field, binding) in fields.iter().zip(&bindings) {
            if field.attrs.iter().any(|attribute| attribute.path().is_ident("trace")) {
                visits.push(quote!(::pyweft_objects::support::holds_no_values(#binding);));
            } else {
                traced_types.push(&field.ty);
                visits.push(quote!(::pyweft_objects::Trace::trace(#binding, tracer);));
            }
        }
        arms.push(quote!(#path { #(#members: #bindings),* } => { #(#visits)* }));
    }
    let mut generics = item.generics.clone();
    for parameter in generics.type_params_mut() {
        parameter.bounds.push(parse_quote!(::pyweft_objects::Trace));
    }
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let forbid_drop = (!traced_types.is_empty()).then(
        || quote!(impl #parameters ::pyweft_objects::support::MustNotImplementDrop for #name #arguments #bounds {}),
    );
    Ok(quote! {
        // SAFETY: every field is traced, or is `Send + Sync` and so holds no value.
        unsafe impl #parameters ::pyweft_objects::Trace for #name #arguments #bounds {
            const HOLDS_VALUES: bool = false #(|| <#traced_types as ::pyweft_objects::Trace>::HOLDS_VALUES)*;

            #[allow(unused_variables)]
            fn trace(&self, tracer: &mut ::pyweft_objects::Tracer<'_>) {
                match self { #(#arms)* }
            }
        }
        #forbid_drop
    })
}
