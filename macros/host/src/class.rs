//! `#[pyweft::class]`.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Attribute, Error, ImplItem, ImplItemConst, ImplItemFn, ItemImpl, LitStr, Result, Type};

use crate::attributes::{Marks, check_name, doc_call, doc_lines, name_option, python_name, refuse};
use crate::function::{Function, async_prefix};
use crate::parameters::{Parameters, bare, take_marks};

pub fn expand(options: TokenStream, item: TokenStream) -> TokenStream {
    let Ok(mut block) = syn::parse2::<ItemImpl>(item.clone()) else {
        let error = Error::new(Span::call_site(), "`#[pyweft::class]` goes on the type's `impl` block");
        let error = error.into_compile_error();
        return quote!(#item #error);
    };
    let mut members = Members { class: &block.self_ty, steps: Vec::new(), constructor: None, names: Vec::new() };
    let results = block.items.iter_mut().map(|item| match item {
        ImplItem::Fn(function) => members.add_function(function),
        ImplItem::Const(constant) => members.add_constant(constant),
        _ => Ok(()),
    });
    let errors: TokenStream = results.filter_map(Result::err).map(Error::into_compile_error).collect();
    let declaration = declare(options, &block, members).unwrap_or_else(Error::into_compile_error);
    quote!(#block #declaration #errors)
}

fn variable() -> TokenStream {
    quote_spanned!(Span::mixed_site()=> class)
}

fn declare(options: TokenStream, block: &ItemImpl, members: Members<'_>) -> Result<TokenStream> {
    let ty = &block.self_ty;
    if let Some((_, path, _)) = &block.trait_ {
        return refuse(path, "`#[pyweft::class]` goes on the type's own `impl` block, not on a trait's");
    } else if !block.generics.params.is_empty() {
        return refuse(&block.generics, "a host class cannot be generic: name one type, as in `impl Cache<String>`");
    }
    let Some(last) = (if let Type::Path(path) = bare(ty) { path.path.segments.last() } else { None }) else {
        return refuse(ty, "a host class is a struct or an enum");
    };
    let Constructor { parameters, defaults, doc: more } = members.constructor.unwrap_or_default();
    let text = python_name(name_option(options)?, &last.ident)? + &parameters;
    let mut doc = doc_lines(&block.attrs);
    doc.extend((!doc.is_empty() && !more.is_empty()).then(|| quote!("")).into_iter().chain(more));
    let (class, doc, steps) = (variable(), doc_call(&doc), members.steps);
    Ok(quote! {
        impl #ty {
            /// This type as a Python class, for `Module::class`.
            #[allow(clippy::let_and_return, clippy::redundant_closure, clippy::unit_arg)]
            pub fn class() -> ::pyweft::Class<Self> {
                let #class = ::pyweft::Class::<Self>::new(#text) #defaults #doc;
                #(#steps)*
                #class
            }
        }
    })
}

/// What the `#[new]` function adds to the class's own signature and docstring.
#[derive(Default)]
struct Constructor {
    parameters: String,
    defaults: TokenStream,
    doc: Vec<TokenStream>,
}

struct Members<'a> {
    class: &'a Type,
    /// A statement for each member, which adds it to the builder.
    steps: Vec<TokenStream>,
    constructor: Option<Constructor>,
    /// The Python names so far, each with whether it is a setter's.
    names: Vec<(String, bool)>,
}

impl Members<'_> {
    fn add_step(&mut self, attributes: &[Attribute], calls: TokenStream) {
        let (class, conditions) = (variable(), attributes.iter().filter(|it| it.path().is_ident("cfg")));
        self.steps.push(quote!(#(#conditions)* let #class = #class #calls;));
    }

    fn add_constant(&mut self, item: &mut ImplItemConst) -> Result<()> {
        let mut marks = Marks::take(&mut item.attrs);
        if !marks.flag("skip")? {
            let (ident, name, doc) = (&item.ident, marks.name(&item.ident)?, doc_call(&doc_lines(&item.attrs)));
            let value = match crate::parameters::is_class(&item.ty, Some(self.class)) {
                true => quote!(::pyweft::Instance::new(Self::#ident)),
                false => quote!(Self::#ident),
            };
            self.add_step(&item.attrs, quote_spanned!(ident.span()=> .value(#name, #value) #doc));
        }
        marks.finish("a constant")
    }

    fn add_function(&mut self, item: &mut ImplItemFn) -> Result<()> {
        let (mut marks, parameter_marks) = (Marks::take(&mut item.attrs), take_marks(&mut item.sig));
        if marks.flag("skip")? {
            return marks.finish("a function that is skipped");
        }
        let (signature, class) = (&item.sig, Some(self.class));
        let parameters = Parameters::read(signature, parameter_marks, class)?;
        let is_new = marks.flag("new")?;
        let is_getter = !is_new && marks.flag("getter")?;
        let is_setter = !is_new && !is_getter && marks.flag("setter")?;
        let own = signature.ident.unraw().to_string();
        let prefix = if is_setter {
            "set_"
        } else if is_getter {
            "get_"
        } else {
            ""
        };
        let name = match if is_new { None } else { marks.value::<LitStr>("rename")? } {
            Some(name) => check_name(name.value(), name.span())?,
            None if is_new => "__new__".to_owned(),
            None => check_name(own.strip_prefix(prefix).unwrap_or(&own).to_owned(), signature.ident.span())?,
        };
        if !is_new && matches!(name.as_str(), "__new__" | "__init__") {
            return refuse(&signature.ident, "mark the constructor with `#[new]`, and have it return `Self`");
        } else if name == "__del__" {
            return refuse(&signature.ident, "implement `Drop` instead");
        }
        // Members under `#[cfg]` may be alternatives for each other.
        if !item.attrs.iter().any(|it| it.path().is_ident("cfg")) {
            if self.names.contains(&(name.clone(), is_setter)) {
                return refuse(&signature.ident, format_args!("the class already has `{name}`"));
            }
            self.names.push((name.clone(), is_setter));
        }
        let function = Function { name, signature, attributes: &item.attrs, parameters, class };
        let calls = if is_new {
            self.constructor(&function)?
        } else if is_getter || is_setter {
            accessor(&function, is_setter, &mut marks)?
        } else {
            let builder = match (function.parameters.has_receiver, async_prefix(signature, &mut marks)?) {
                (true, "") => "instance_method".to_owned(),
                (true, kind) => format!("{kind}method"),
                (false, kind) => format!("static_{kind}method"),
            };
            function.builder_calls(&builder, &mut marks)?
        };
        self.add_step(&item.attrs, calls);
        marks.finish("this function")
    }

    fn constructor(&mut self, function: &Function<'_>) -> Result<TokenStream> {
        let Function { signature, parameters, attributes, .. } = function;
        if let Some(asyncness) = signature.asyncness {
            return refuse(asyncness, "a constructor cannot be `async`: remove `#[new]` to make it a static method");
        } else if parameters.has_receiver {
            return refuse(signature.inputs.first(), "a constructor takes no `self`");
        }
        let (defaults, doc) = (parameters.default_calls(), doc_lines(attributes));
        self.constructor = Some(Constructor { parameters: parameters.text(), defaults, doc });
        let (declared, call) = (&parameters.declared, function.call(None));
        Ok(quote_spanned!(signature.ident.span()=> .constructor(|#(#declared),*| #call)))
    }
}

fn accessor(function: &Function<'_>, is_setter: bool, marks: &mut Marks) -> Result<TokenStream> {
    let Function { name, signature, parameters, attributes, .. } = function;
    let takes_self = parameters.has_receiver && !parameters.takes_instance;
    if !takes_self || signature.asyncness.is_some() || parameters.declared.len() != usize::from(is_setter) {
        let shape = if is_setter { "a setter takes `&self` and the value" } else { "a getter takes only `&self`" };
        return refuse(&signature.ident, format_args!("{shape}, and is not `async`"));
    }
    let this = quote_spanned!(Span::mixed_site()=> this);
    let closure = function.closure(Some((quote!(#this: &Self), this)))?;
    let (span, doc) = (signature.ident.span(), doc_call(&doc_lines(attributes)));
    if is_setter {
        return Ok(quote_spanned!(span=> .setter(#name, #closure) #doc));
    }
    let text = marks.value::<LitStr>("returns")?.map_or(name.clone(), |it| format!("{name}() -> {}", it.value()));
    Ok(quote_spanned!(span=> .getter(#text, #closure) #doc))
}
