//! From a Rust function's parameters to a Python signature, and to the parameters of a closure that calls the function.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{
    Expr, ExprLit, FnArg, GenericArgument, Ident, Lit, LitStr, Pat, PatType, PathArguments, Result, Signature, Type,
};

use crate::attributes::{Marks, check_name, refuse};

/// The longest tuple for which `pyweft::signature::Function` is implemented.
const MOST_PARAMETERS: usize = 12;

/// The first type argument of `ty`, if it is written `wrapper<...>`.
pub fn inside<'a>(ty: &'a Type, wrapper: &str) -> Option<&'a Type> {
    let Type::Path(path) = bare(ty) else { return None };
    let last = path.path.segments.last().filter(|last| last.ident == wrapper)?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    let GenericArgument::Type(first) = arguments.args.first()? else { return None };
    Some(first)
}

/// Removes the invisible group around a type that came from a `macro_rules!` fragment.
pub fn bare(ty: &Type) -> &Type {
    if let Type::Group(group) = ty { bare(&group.elem) } else { ty }
}

/// Whether `ty` is `class`, by its name or as `Self`.
pub fn is_class(ty: &Type, class: Option<&Type>) -> bool {
    let text = |ty| bare(ty).to_token_stream().to_string();
    class.is_some_and(|class| text(ty) == "Self" || text(ty) == text(class))
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Kind {
    PositionalOnly,
    Either,
    Args,
    KeywordOnly,
    Kwargs,
}

struct Parameter {
    name: String,
    kind: Kind,
    annotation: Option<LitStr>,
    default: Option<Expr>,
    ty: Type,
}

pub struct Parameters {
    pub has_receiver: bool,
    listed: Vec<Parameter>,
    /// The closure's parameters and the arguments that it passes on. Neither includes the receiver.
    pub declared: Vec<TokenStream>,
    pub passed: Vec<TokenStream>,
    /// Whether the receiver is `this: Instance<Self>`, rather than `&self`.
    pub takes_instance: bool,
}

/// Takes the marks off every parameter, before any error can leave some behind.
pub fn take_marks(signature: &mut Signature) -> Vec<Marks> {
    let take = |input: &mut FnArg| match input {
        FnArg::Receiver(receiver) => Marks::take(&mut receiver.attrs),
        FnArg::Typed(typed) => Marks::take(&mut typed.attrs),
    };
    signature.inputs.iter_mut().map(take).collect()
}

impl Parameters {
    pub fn read(signature: &Signature, marks: Vec<Marks>, class: Option<&Type>) -> Result<Parameters> {
        if !signature.generics.params.is_empty() {
            return refuse(&signature.generics, "a function that Python calls cannot be generic");
        } else if let Some(unsafety) = signature.unsafety {
            return refuse(unsafety, "a function that Python calls cannot be `unsafe`");
        } else if let Some(extra) = signature.inputs.iter().nth(MOST_PARAMETERS) {
            return refuse(extra, format_args!("at most {MOST_PARAMETERS} parameters fit: gather some in `#[kwargs]`"));
        }
        let (listed, declared, passed) = Default::default();
        let mut all = Parameters { has_receiver: false, listed, declared, passed, takes_instance: false };
        for (index, (input, marks)) in signature.inputs.iter().zip(marks).enumerate() {
            match input {
                FnArg::Receiver(_) if class.is_none() => {
                    return refuse(input, "for methods, put `#[pyweft::class]` on the `impl` block");
                }
                FnArg::Receiver(it) if matches!(&*it.ty, Type::Reference(ty) if ty.mutability.is_none()) => {}
                FnArg::Receiver(_) => {
                    return refuse(
                        input,
                        "Python threads share the instance: take `&self`, and keep what changes in a `Mutex` or an \
                         atomic, or add `#[skip]`",
                    );
                }
                FnArg::Typed(typed) if index == 0 && is_this(typed, class) => all.takes_instance = true,
                FnArg::Typed(typed) => {
                    all.add(typed, marks, class)?;
                    continue;
                }
            }
            all.has_receiver = true;
            marks.finish("the receiver")?;
        }
        all.settle_defaults().map(|()| all)
    }

    fn add(&mut self, typed: &PatType, mut marks: Marks, class: Option<&Type>) -> Result<()> {
        let name = match (marks.value::<LitStr>("rename")?, &*typed.pat) {
            (Some(name), _) => check_name(name.value(), name.span())?,
            (None, Pat::Ident(pattern)) => marks.name(&pattern.ident)?,
            (None, pattern) => return refuse(pattern, "this parameter needs a name: add `#[rename(\"name\")]`"),
        };
        if self.listed.iter().any(|other| other.name == name) {
            return refuse(&typed.pat, format_args!("two parameters are called `{name}`"));
        }
        let before = self.listed.last().map_or(Kind::PositionalOnly, |last| last.kind);
        let mut kind = if before >= Kind::Args { Kind::KeywordOnly } else { Kind::Either };
        for (mark, marked) in [
            ("positional_only", Kind::PositionalOnly),
            ("args", Kind::Args),
            ("keyword_only", Kind::KeywordOnly),
            ("kwargs", Kind::Kwargs),
        ] {
            if marks.flag(mark)? {
                kind = marked;
                break;
            }
        }
        let is_variadic = matches!(kind, Kind::Args | Kind::Kwargs);
        if kind < before || (kind == before && is_variadic) {
            let order = "`#[positional_only]`, unmarked, one `#[args]`, `#[keyword_only]`, one `#[kwargs]`";
            return refuse(&typed.pat, format_args!("parameters must come in this order: {order}"));
        }
        let default = if is_variadic { None } else { marks.value("default")? };
        let annotation = marks.value("annotation")?;
        marks.finish("this parameter")?;
        let variable = format_ident!("argument{}", self.listed.len(), span = Span::mixed_site());
        let (owned, passed) = lend(&typed.ty, &variable, class)?;
        self.declared.push(quote!(#variable: #owned));
        self.passed.push(passed);
        self.listed.push(Parameter { name, kind, annotation, default, ty: (*typed.ty).clone() });
        Ok(())
    }

    /// Makes `None` the default of each `Option` that no required positional parameter follows.
    fn settle_defaults(&mut self) -> Result<()> {
        let mut required = None;
        for parameter in self.listed.iter_mut().rev().filter(|it| !matches!(it.kind, Kind::Args | Kind::Kwargs)) {
            match (&parameter.default, &required) {
                (Some(default), Some(name)) => {
                    return refuse(
                        default,
                        format_args!("`{name}` comes later, so it needs a default or `#[keyword_only]`"),
                    );
                }
                (None, None) if inside(&parameter.ty, "Option").is_some() => {
                    parameter.default = Some(syn::parse_quote!(None));
                }
                (None, None) if parameter.kind != Kind::KeywordOnly => required = Some(parameter.name.clone()),
                _ => {}
            }
        }
        Ok(())
    }

    /// The list as Python writes it, with its parentheses. [`Self::default_calls`] fills in each `...`.
    pub fn text(&self) -> String {
        let mut parts = Vec::new();
        for (index, Parameter { name, kind, annotation, default, .. }) in self.listed.iter().enumerate() {
            if *kind == Kind::KeywordOnly && self.listed[..index].iter().all(|other| other.kind < Kind::Args) {
                parts.push("*".to_owned());
            }
            let stars = match kind {
                Kind::Args => "*",
                Kind::Kwargs => "**",
                _ => "",
            };
            let annotation = annotation.as_ref().map_or(String::new(), |text| format!(": {}", text.value()));
            parts.push(format!("{stars}{name}{annotation}{}", if default.is_some() { "=..." } else { "" }));
            if *kind == Kind::PositionalOnly && self.listed.get(index + 1).is_none_or(|next| next.kind != *kind) {
                parts.push("/".to_owned());
            }
        }
        format!("({})", parts.join(", "))
    }

    /// The builder's calls that give the defaults.
    pub fn default_calls(&self) -> TokenStream {
        let call = |Parameter { name, default, ty, .. }: &Parameter| {
            let value = match default.as_ref()? {
                Expr::Path(path) if path.path.is_ident("None") => quote!(()),
                // A string literal can stand for a `String`, a variant, or whatever else is read from text.
                text @ Expr::Lit(ExprLit { lit: Lit::Str(_), .. }) => quote!(#text),
                value => quote_spanned!(value.span()=> ::core::convert::identity::<#ty>(#value)),
            };
            Some(quote!(.default_value(#name, #value)))
        };
        self.listed.iter().filter_map(call).collect()
    }
}

fn is_this(typed: &PatType, class: Option<&Type>) -> bool {
    matches!(&*typed.pat, Pat::Ident(pattern) if pattern.ident == "this")
        && inside(&typed.ty, "Instance").is_some_and(|held| is_class(held, class))
}

/// The owned type that is read for a parameter of type `ty`, and the expression that passes `variable` on as a `ty`.
fn lend(ty: &Type, variable: &Ident, class: Option<&Type>) -> Result<(TokenStream, TokenStream)> {
    let optional = inside(ty, "Option");
    let reference = match bare(optional.unwrap_or(ty)) {
        Type::Reference(reference) if reference.mutability.is_none() => reference,
        Type::Reference(_) => return refuse(ty, "Python passes a copy, so a parameter cannot be `&mut`"),
        Type::ImplTrait(_) => return refuse(ty, "a function that Python calls cannot be generic"),
        _ => return Ok((quote!(#ty), quote!(#variable))),
    };
    let target = bare(&reference.elem);
    let is_named =
        |name| matches!(target, Type::Path(it) if it.path.segments.last().is_some_and(|it| it.ident == name));
    let owner = match target {
        Type::Slice(syn::TypeSlice { elem, .. }) => Some(quote!(::std::vec::Vec<#elem>)),
        _ if is_class(target, class) => Some(quote!(::pyweft::Instance<Self>)),
        _ => (is_named("str") || is_named("Path")).then(|| quote!(<#target as ::std::borrow::ToOwned>::Owned)),
    };
    Ok(match (owner, optional) {
        (Some(owner), Some(_)) => (quote!(::core::option::Option<#owner>), quote!(#variable.as_deref())),
        (None, Some(_)) => (quote!(::core::option::Option<#target>), quote!(#variable.as_ref())),
        (owner, None) => (owner.unwrap_or_else(|| quote!(#target)), quote!(&#variable)),
    })
}
