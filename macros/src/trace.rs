//! `#[derive(Trace)]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Attribute, Data, DeriveInput, Fields, Path, parse_quote};

/// What `#[trace(...)]` says about a field or a type. `docs/builtins.md` describes each word.
#[derive(Default)]
struct Options {
    skip: bool,
    clone: bool,
    reset: bool,
    copy: Option<Path>,
}

impl Options {
    fn parse(attributes: &[Attribute]) -> syn::Result<Options> {
        let mut options = Options::default();
        for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("trace")) {
            attribute.parse_nested_meta(|option| {
                match option.path.require_ident()?.to_string().as_str() {
                    "skip" => options.skip = true,
                    "clone" => options.clone = true,
                    "reset" => options.reset = true,
                    "copy" => options.copy = Some(option.value()?.parse()?),
                    _ => return Err(option.error("unknown trace option")),
                }
                Ok(())
            })?;
        }
        Ok(options)
    }

    /// The expression for a copy of `source`, if the options give one. Only a type with no values may copy itself.
    fn custom_copy(&self, source: &TokenStream) -> Option<TokenStream> {
        let checked = quote!(::pyweft_objects::support::holds_no_values(#source));
        match &self.copy {
            Some(copy) => Some(quote!(#copy(#checked, copier.thread())?)),
            None if self.clone => Some(quote!(::std::clone::Clone::clone(#checked))),
            None => self.reset.then(|| quote!(::std::default::Default::default())),
        }
    }
}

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
    let objects = quote!(::pyweft_objects);
    let (mut traced_types, mut trace_arms, mut copy_arms) = (Vec::new(), Vec::new(), Vec::new());
    for (path, fields) in variants {
        let members: Vec<_> = fields.members().collect();
        let bindings: Vec<_> = (0..fields.len()).map(|index| format_ident!("field{index}")).collect();
        let (mut visits, mut copies) = (Vec::new(), Vec::new());
        for (field, binding) in fields.iter().zip(&bindings) {
            let options = Options::parse(&field.attrs)?;
            let copy = options.custom_copy(&quote!(#binding));
            if options.skip {
                visits.push(quote!(#objects::support::holds_no_values(#binding);));
                copies.push(copy);
            } else {
                traced_types.push(&field.ty);
                visits.push(quote!(#objects::Trace::trace(#binding, tracer);));
                copies.push(copy.or_else(|| Some(quote!(#objects::Trace::copy_with(#binding, copier)?))));
            }
        }
        let pattern = quote!(#path { #(#members: #bindings),* });
        trace_arms.push(quote!(#pattern => { #(#visits)* }));
        copy_arms.push(match copies.into_iter().collect::<Option<Vec<_>>>() {
            Some(copies) => quote!(#pattern => Ok(#path { #(#members: #copies),* }),),
            None => quote!(#pattern => Err(#objects::Uncopyable::NATIVE_STATE),),
        });
    }
    let options = Options::parse(&item.attrs)?;
    let custom = options.custom_copy(&quote!(self)).map(|copy| quote!(let copy = #copy; Ok(copy)));
    let copy = custom.unwrap_or_else(|| quote!(match self { #(#copy_arms)* }));
    let mut generics = item.generics.clone();
    for parameter in generics.type_params_mut() {
        parameter.bounds.push(parse_quote!(#objects::Trace));
    }
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let forbid_drop = (!traced_types.is_empty())
        .then(|| quote!(impl #parameters #objects::support::MustNotImplementDrop for #name #arguments #bounds {}));
    Ok(quote! {
        // SAFETY: every field is traced and copied, or is `Send + Sync` and so holds no value.
        unsafe impl #parameters #objects::Trace for #name #arguments #bounds {
            const HOLDS_VALUES: bool = false #(|| <#traced_types as #objects::Trace>::HOLDS_VALUES)*;

            #[allow(unused_variables)]
            fn trace(&self, tracer: &mut #objects::Tracer<'_>) {
                match self { #(#trace_arms)* }
            }

            #[allow(unused_variables)]
            fn copy_with(&self, copier: &mut #objects::Copier<'_>) -> #objects::Copied<Self> {
                #copy
            }
        }
        #forbid_drop
    })
}
