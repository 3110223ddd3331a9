//! `#[pyweft::function]`, and what it shares with the functions of a class.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Attribute, Error, ItemFn, LitStr, Result, Signature, Type};

use crate::attributes::{Marks, doc_call, doc_lines, name_option, python_name};
use crate::parameters::{Parameters, take_marks};
use crate::returns::written;

pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let Ok(mut function) = syn::parse2::<ItemFn>(item.clone()) else {
        let error = Error::new(Span::call_site(), "`#[pyweft::function]` goes on a function").into_compile_error();
        return quote!(#item #error);
    };
    let declaration = declare(options, &mut function).unwrap_or_else(Error::into_compile_error);
    quote!(#function #declaration)
}

fn declare(options: TokenStream, item: &mut ItemFn) -> Result<TokenStream> {
    let (mut marks, parameter_marks) = (Marks::take(&mut item.attrs), take_marks(&mut item.sig));
    let (ident, visibility) = (&item.sig.ident, &item.vis);
    let name = python_name(name_option(options)?.or(marks.value("rename")?), ident)?;
    let parameters = Parameters::read(&item.sig, parameter_marks, None)?;
    let builder = match item.sig.asyncness.is_none() && marks.flag("short")? {
        true => "short_",
        false => async_prefix(&item.sig, &mut marks)?,
    };
    let function = Function { name, signature: &item.sig, attributes: &item.attrs, parameters, class: None };
    let calls = function.builder_calls(&format!("{builder}function"), &mut marks)?;
    marks.finish("this function")?;
    let module = quote_spanned!(Span::mixed_site()=> module);
    // A struct with braces is only in the namespace of types, so it can share the function's name.
    Ok(quote! {
        #[doc(hidden)]
        #[allow(non_camel_case_types, missing_debug_implementations)]
        #visibility struct #ident {}

        impl ::pyweft::signature::Declared for #ident {
            fn add_to(#module: ::pyweft::Module) -> ::pyweft::Module {
                #module #calls
            }
        }
    })
}

/// How the name of the builder's method tells a plain function from the two kinds of `async fn`.
pub fn async_prefix(signature: &Signature, marks: &mut Marks) -> Result<&'static str> {
    Ok(match signature.asyncness {
        None => "",
        Some(_) if marks.flag("blocking")? => "async_",
        Some(_) => "coroutine_",
    })
}

/// A Rust function that Python will call.
pub struct Function<'a> {
    pub name: String,
    pub signature: &'a Signature,
    pub attributes: &'a [Attribute],
    pub parameters: Parameters,
    pub class: Option<&'a Type>,
}

impl Function<'_> {
    /// The call of the builder's method `builder` that adds the function, and the calls that describe it.
    pub fn builder_calls(&self, builder: &str, marks: &mut Marks) -> Result<TokenStream> {
        let returns = marks.value::<LitStr>("returns")?.map_or(String::new(), |text| format!(" -> {}", text.value()));
        let text = format!("{}{}{returns}", self.name, self.parameters.text());
        let this = quote_spanned!(Span::mixed_site()=> this);
        let receiver = self.parameters.has_receiver.then(|| {
            let passed = if self.parameters.takes_instance { this.clone() } else { quote!(&#this) };
            (quote!(#this: ::pyweft::Instance<Self>), passed)
        });
        let (builder, closure) =
            (format_ident!("{builder}", span = self.signature.ident.span()), self.closure(receiver)?);
        let (defaults, doc) = (self.parameters.default_calls(), doc_call(&doc_lines(self.attributes)));
        Ok(quote!(.#builder(#text, #closure) #defaults #doc))
    }

    /// A closure that calls the function. `receiver` is its first parameter, and the argument that is made of that.
    pub fn closure(&self, receiver: Option<(TokenStream, TokenStream)>) -> Result<TokenStream> {
        let (declared_receiver, passed_receiver) = receiver.unzip();
        let declared = declared_receiver.iter().chain(&self.parameters.declared);
        let (call, output) = (self.call(passed_receiver), &self.signature.output);
        let body = match self.signature.asyncness {
            Some(_) => {
                let result = written(quote!(#call.await), output, &self.name, self.class)?;
                quote!(async move { #result })
            }
            None => written(call, output, &self.name, self.class)?,
        };
        Ok(quote_spanned!(self.signature.ident.span()=> |#(#declared),*| #body))
    }

    pub fn call(&self, receiver: Option<TokenStream>) -> TokenStream {
        let (ident, passed) = (&self.signature.ident, receiver.iter().chain(&self.parameters.passed));
        let path = if self.class.is_some() { quote!(Self::#ident) } else { ident.to_token_stream() };
        quote!(#path(#(#passed),*))
    }
}
