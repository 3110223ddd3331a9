//! Reads a Rust signature, and writes the code that binds Python arguments to it.

use std::collections::HashMap;

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{Expr, FnArg, Ident, LitStr, Pat, Type};

use crate::take_attribute;

/// Stands for a default that has no Python form. As in CPython, `inspect` then gives no signature.
const UNREPRESENTABLE: &str = "<unrepresentable>";

enum Role {
    Thread,
    /// All the arguments, unbound.
    Raw,
    Rest,
    Keywords,
    Required,
    Optional,
    Nullable,
    Default(Expr),
}

enum Receiver {
    Payload,
    Reference,
    Value,
}

#[derive(Default)]
pub struct Parameters {
    receiver: Option<Receiver>,
    list: Vec<(String, Role)>,
    first_named: Option<usize>,
    first_keyword_only: Option<usize>,
    /// The defaults that `#[shown]` gives for the signature, by parameter.
    shown: HashMap<String, String>,
    /// Whether a wrong number of positional arguments is worded as if there were no keyword parameters.
    pub has_short_errors: bool,
}

fn last_name(kind: &Type) -> String {
    match kind {
        Type::Reference(reference) => last_name(&reference.elem),
        Type::Group(group) => last_name(&group.elem),
        Type::Path(path) => path.path.segments.last().map(|segment| segment.ident.to_string()).unwrap_or_default(),
        _ => String::new(),
    }
}

impl Role {
    fn is_bound(&self) -> bool {
        matches!(self, Role::Required | Role::Optional | Role::Nullable | Role::Default(_))
    }
}

impl Parameters {
    /// Reads the parameters and strips their attributes.
    pub fn take(signature: &mut syn::Signature, has_receiver: bool) -> syn::Result<Self> {
        let mut parameters = Self::default();
        for input in &mut signature.inputs {
            let FnArg::Typed(input) = input else {
                parameters.receiver = Some(Receiver::Payload);
                continue;
            };
            let type_name = last_name(&input.ty);
            if has_receiver && parameters.receiver.is_none() {
                parameters.receiver = Some(if type_name == "Ref" { Receiver::Reference } else { Receiver::Value });
                continue;
            }
            let name = match (take_attribute(&mut input.attrs, "rename"), &*input.pat) {
                (Some(attribute), _) => attribute.parse_args::<LitStr>()?.value(),
                (None, Pat::Ident(pattern)) => pattern.ident.unraw().to_string().trim_start_matches('_').to_owned(),
                (None, _) => "value".to_owned(),
            };
            if let Some(attribute) = take_attribute(&mut input.attrs, "shown") {
                parameters.shown.insert(name.clone(), attribute.parse_args::<LitStr>()?.value());
            }
            let position = parameters.bound().count();
            if take_attribute(&mut input.attrs, "named").is_some() {
                parameters.first_named.get_or_insert(position);
            }
            let is_rest = take_attribute(&mut input.attrs, "rest").is_some();
            if take_attribute(&mut input.attrs, "keyword_only").is_some() || is_rest {
                parameters.first_keyword_only.get_or_insert(position);
            }
            let role = match (take_attribute(&mut input.attrs, "default"), type_name.as_str()) {
                (Some(attribute), _) => Role::Default(attribute.parse_args()?),
                _ if is_rest => Role::Rest,
                (_, "Thread") => Role::Thread,
                (_, "Args") => Role::Raw,
                (_, "Keywords") => Role::Keywords,
                (_, "Option") => Role::Optional,
                (_, "Nullable") => Role::Nullable,
                _ => Role::Required,
            };
            parameters.list.push((name, role));
        }
        Ok(parameters)
    }

    fn bound(&self) -> impl Iterator<Item = &(String, Role)> {
        self.list.iter().filter(|(_, role)| role.is_bound())
    }

    fn has(&self, wanted: fn(&Role) -> bool) -> bool {
        self.list.iter().any(|(_, role)| wanted(role))
    }

    pub fn all_optional(&self) -> bool {
        !self.has(|role| matches!(role, Role::Required))
    }

    /// The `Signature` that binds arguments and words the errors.
    pub fn description(&self, name: &str, owner: &TokenStream, kind: &str) -> TokenStream {
        let names: Vec<_> = self.bound().map(|(name, _)| name).collect();
        let positional = self.first_keyword_only.unwrap_or(names.len());
        let positional_only = self.first_named.unwrap_or(positional);
        let is_required = self.bound().map(|(_, role)| matches!(role, Role::Required));
        let required: u64 = is_required.enumerate().map(|(index, required)| u64::from(required) << index).sum();
        let rest = self.has(|role| matches!(role, Role::Rest | Role::Raw));
        let keywords = self.has(|role| matches!(role, Role::Keywords | Role::Raw));
        let text = self.text(kind, positional_only, positional, rest, keywords);
        let has_short_errors = self.has_short_errors;
        let is_slot = matches!(kind, "Slot" | "SequenceSlot");
        quote!(::pyweft_objects::support::Signature {
            name: #name,
            owner: #owner,
            text: #text,
            parameters: &[#(#names),*],
            positional_only: #positional_only,
            positional: #positional,
            required: #required,
            rest: #rest,
            keywords: #keywords,
            is_slot: #is_slot,
            has_short_errors: #has_short_errors,
        })
    }

    /// `__text_signature__`.
    fn text(&self, kind: &str, positional_only: usize, positional: usize, rest: bool, keywords: bool) -> String {
        let mut parts: Vec<String> = self
            .bound()
            .map(|(name, role)| match role {
                _ if let Some(shown) = self.shown.get(name) => format!("{name}={shown}"),
                Role::Required => name.clone(),
                Role::Nullable => format!("{name}=None"),
                Role::Default(value) => format!("{name}={}", python_literal(value)),
                _ => format!("{name}={UNREPRESENTABLE}"),
            })
            .collect();
        if rest || positional < parts.len() {
            let named = self.list.iter().find(|(_, role)| matches!(role, Role::Rest));
            let name = named.map_or(if rest { "args" } else { "" }, |(name, _)| name);
            parts.insert(positional, format!("*{name}"));
        }
        parts.insert(positional_only, "/".to_owned());
        parts.extend(keywords.then(|| "**kwargs".to_owned()));
        let receiver = match kind {
            "Function" => "$module",
            "ClassMethod" | "Constructor" => "$type",
            _ => "$self",
        };
        format!("({receiver}, {})", parts.join(", "))
    }

    /// Checks `this` and gives it the type that the function wants.
    pub fn receiver(&self, signature: &Ident, target: &Type, kind: &str) -> TokenStream {
        match self.receiver {
            _ if matches!(kind, "ClassMethod" | "Constructor") => quote!(let this = #signature.subclass(this)?;),
            Some(Receiver::Payload) => quote!(let this: &#target = #signature.receiver::<#target>(this)?;),
            Some(Receiver::Reference) => {
                quote!(#signature.check_instance(this)?; let this = #signature.receiver(this)?;)
            }
            Some(Receiver::Value) => quote!(#signature.check_instance(this)?;),
            None => quote!(),
        }
    }

    /// The statements that convert `args`, and the expressions to call the function with.
    pub fn binding(&self, signature: &Ident, target: &Type, kind: &str) -> (TokenStream, Vec<TokenStream>) {
        let mut statements = TokenStream::new();
        let mut arguments = Vec::new();
        if self.receiver.is_some() {
            statements.extend(quote!(let (this, args) = #signature.split_receiver(args)?;));
            statements.extend(self.receiver(signature, target, kind));
            arguments.push(quote!(this));
        }
        let count = self.bound().count();
        if !self.has(|role| matches!(role, Role::Raw)) {
            statements.extend(quote!(let bound = #signature.bind::<#count>(args)?;));
        }
        let mut index = 0_usize;
        for (_, role) in &self.list {
            let optional = quote!(#signature.optional(bound[#index], #index, t)?);
            let converted = match role {
                Role::Thread => quote!(t),
                Role::Raw => quote!(args),
                Role::Rest => quote!(#signature.rest(args)),
                Role::Keywords => quote!(#signature.other_keywords(args)),
                Role::Required => quote!(#signature.required(bound[#index], #index, t)?),
                Role::Optional => optional,
                Role::Nullable => quote!(#optional.unwrap_or(::pyweft_objects::Nullable(None))),
                Role::Default(value) => quote!(match #optional { Some(given) => given, None => #value }),
            };
            if role.is_bound() {
                let variable = format_ident!("argument{index}");
                statements.extend(quote!(let #variable = #converted;));
                arguments.push(variable.into_token_stream());
                index += 1;
            } else {
                arguments.push(converted);
            }
        }
        (statements, arguments)
    }
}

/// A default as a signature shows it.
fn python_literal(value: &Expr) -> String {
    match value {
        Expr::Lit(literal) => match &literal.lit {
            syn::Lit::Bool(flag) => if flag.value { "True" } else { "False" }.to_owned(),
            syn::Lit::Str(text) => format!("'{}'", text.value().escape_default()),
            syn::Lit::Int(number) => number.base10_digits().to_owned(),
            syn::Lit::Float(number) => number.base10_digits().to_owned(),
            _ => UNREPRESENTABLE.to_owned(),
        },
        Expr::Unary(negated) if matches!(negated.op, syn::UnOp::Neg(_)) => {
            format!("-{}", python_literal(&negated.expr))
        }
        Expr::MethodCall(call) if call.method == "into" => python_literal(&call.receiver),
        Expr::Call(wrapper) if wrapper.args.len() == 1 => python_literal(&wrapper.args[0]),
        _ => match value.to_token_stream().to_string().replace(' ', "").as_str() {
            "Value::none()" | "Value::NONE" => "None",
            "Str::empty()" => "''",
            "STRICT" | "CodecName::STRICT" => "'strict'",
            "CodecName::UTF_8" => "'utf-8'",
            "Limit::NONE" => "-1",
            _ => UNREPRESENTABLE,
        }
        .to_owned(),
    }
}
