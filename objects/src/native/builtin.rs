//! Native functions and descriptors as objects. Seven classes share the one payload.

use super::Signature;
use crate::heap::object::{ClassPointer, Static};
use crate::prelude::*;
use crate::thread::Role;

/// Takes the two parts of [`Args`] apart, so that they are passed in registers.
pub type NativeFn = fn(&[Value], &[Value], &mut Thread) -> PyResult<Value>;

#[inline(always)]
fn taking_args(function: NativeFn) -> impl Fn(Args<'_>, &mut Thread) -> PyResult<Value> {
    move |args, t| function(args.values(), args.names(), t)
}

pub(crate) type NextFn = fn(&Value, &mut Thread) -> PyResult<Option<Value>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A module's function or a static method.
    Function,
    /// `__new__`.
    Constructor,
    Method,
    /// A special method.
    Slot,
    /// A sequence's `__add__` or `__mul__`, which an operator tries only after the numeric ones.
    SequenceSlot,
    ClassMethod,
    Getter,
    /// Only for the macros: it becomes a `Getter` whose class is `member_descriptor`.
    Field,
    /// One of `__slots__`.
    Member,
    /// Computed without arguments, and the same through the class and its instances.
    ClassAttribute,
}

/// What the macros make of one Rust function.
pub struct Definition {
    pub signature: &'static Signature,
    pub doc: &'static str,
    /// Takes the receiver, if there is one, as its first argument.
    pub call: NativeFn,
    /// For `__next__`: a form that needs no exception to stop.
    pub next: Option<NextFn>,
    /// For a getter: takes the receiver and the value, or no value to delete.
    pub setter: Option<NativeFn>,
    pub is_deletable: bool,
}

impl Definition {
    pub const fn new(signature: &'static Signature, doc: &'static str, call: NativeFn) -> Self {
        Definition { signature, doc, call, next: None, setter: None, is_deletable: false }
    }

    pub const fn advanced_by(self, next: NextFn) -> Self {
        Definition { next: Some(next), ..self }
    }

    pub const fn set_by(self, setter: NativeFn, is_deletable: bool) -> Self {
        Definition { setter: Some(setter), is_deletable, ..self }
    }
}

/// A function or method written in Rust.
#[derive(Trace)]
#[class(name = "builtin_function_or_method", weakrefs, call = Builtin::call_object, methods = [methods, description, callable, bound, comparisons])]
pub struct Builtin {
    #[trace(skip, clone)]
    pub definition: &'static Definition,
    #[trace(skip, clone)]
    kind: Kind,
    /// What a method is bound to, the class that has adopted a getter, or a `Member`.
    pub receiver: Option<Value>,
}

#[class(name = "method_descriptor", holds = Builtin, call = Builtin::call_object, methods = [description, callable, descriptor])]
pub struct MethodDescriptor;

#[class(name = "wrapper_descriptor", holds = Builtin, call = Builtin::call_object, methods = [description, callable, descriptor])]
pub struct WrapperDescriptor;

#[class(name = "classmethod_descriptor", holds = Builtin, call = Builtin::call_object, methods = [description, callable, descriptor])]
pub struct ClassMethodDescriptor;

#[class(name = "getset_descriptor", holds = Builtin, methods = [description, descriptor, data])]
pub struct GetSetDescriptor;

#[class(name = "member_descriptor", holds = Builtin, methods = [description, descriptor, data])]
pub struct MemberDescriptor;

#[class(name = "method-wrapper", holds = Builtin, call = Builtin::call_object, methods = [methods, description, callable, bound, comparisons])]
pub struct MethodWrapper;

impl Builtin {
    /// Only for the macros.
    #[doc(hidden)]
    pub const fn fixed(kind: Kind, definition: &'static Definition) -> Static<Builtin> {
        let class: ClassPointer = match kind {
            Kind::Function | Kind::Constructor => Builtin::CLASS,
            Kind::Method => MethodDescriptor::CLASS,
            Kind::Slot | Kind::SequenceSlot => WrapperDescriptor::CLASS,
            Kind::ClassMethod => ClassMethodDescriptor::CLASS,
            Kind::Getter | Kind::ClassAttribute => GetSetDescriptor::CLASS,
            Kind::Field | Kind::Member => MemberDescriptor::CLASS,
        };
        let kind = if matches!(kind, Kind::Field) { Kind::Getter } else { kind };
        Static::new(class, Builtin { definition, kind, receiver: None })
    }

    /// A bound method is a `Function`.
    #[inline(always)]
    pub fn kind(&self) -> Kind {
        self.kind
    }

    #[inline(always)]
    pub fn name(&self) -> &'static str {
        self.definition.signature.name
    }

    #[inline(always)]
    pub fn is_callable(&self) -> bool {
        !matches!(self.kind, Kind::Getter | Kind::Member | Kind::ClassAttribute)
    }

    #[inline(always)]
    pub fn is_unbound_method(&self) -> bool {
        matches!(self.kind, Kind::Method | Kind::Slot | Kind::SequenceSlot)
    }

    /// The class that defines it.
    pub fn owner(&self) -> Option<&'static Ref<Type>> {
        self.definition.signature.class()
    }

    /// Whether this is the unbound member `name` of `class`.
    pub fn is_member(&self, class: &Type, name: &Str) -> bool {
        self.receiver.is_none()
            && self.owner().is_some_and(|owner| owner.is(class.as_object()))
            && self.name().as_bytes() == name.as_bytes()
    }

    #[inline(always)]
    pub fn call(&self, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        match &self.receiver {
            None => self.call_unbound(args.values(), args.names(), t),
            Some(receiver) => self.call_bound(receiver, args.values(), args.names(), t),
        }
    }

    /// As `call`, where `values` start with the receiver even if the function is bound to one.
    #[inline(always)]
    pub fn call_unbound(&self, values: &[Value], names: &[Value], t: &mut Thread) -> PyResult<Value> {
        t.in_steps(
            #[inline(always)]
            |t| match t.is_stepping() {
                false => (self.definition.call)(values, names, t),
                true => self.call_observed(values, names, t),
            },
        )
    }

    #[inline(never)]
    fn call_bound(&self, receiver: &Value, values: &[Value], names: &[Value], t: &mut Thread) -> PyResult<Value> {
        Args::new(values, names).after(receiver, |args| self.call_unbound(args.values(), args.names(), t))
    }

    #[cold]
    #[inline(never)]
    fn call_observed(&self, values: &[Value], names: &[Value], t: &mut Thread) -> PyResult<Value> {
        let Definition { signature, call, .. } = *self.definition;
        t.call_native(signature, Role::Call, Args::new(values, names), taking_args(call))
    }

    fn call_object(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        this.convert::<&Builtin>(t)?.call(args, t)
    }

    /// This function with `receiver` as its first argument.
    pub fn bound_to(&self, receiver: Value) -> PyResult<Value> {
        let class = if self.definition.signature.is_slot { MethodWrapper::class() } else { Builtin::class() };
        Ok(Ref::with_class(
            class,
            Builtin { definition: self.definition, kind: Kind::Function, receiver: Some(receiver) },
        )?
        .into())
    }

    /// A copy of one of `object`'s getters that belongs to `class`.
    pub(crate) fn adopted_by(&self, class: &Ref<Type>) -> PyResult<Value> {
        let getter = Builtin { definition: self.definition, kind: Kind::Getter, receiver: Some(class.into()) };
        Ok(Ref::with_class(GetSetDescriptor::class(), getter)?.into())
    }

    /// The descriptor for one of `__slots__`.
    pub(crate) fn for_member(member: crate::builtins::Member) -> PyResult<Value> {
        static SIGNATURE: Signature = Signature {
            name: "member",
            owner: super::Owner::Class(Object::CLASS),
            text: "",
            parameters: &[],
            positional_only: 0,
            positional: 0,
            required: 0,
            rest: false,
            keywords: false,
            is_slot: false,
            has_short_errors: false,
        };
        static DEFINITION: Definition =
            Definition::new(&SIGNATURE, "", |_, _, _| Err(type_error("'member_descriptor' object is not callable")));
        let descriptor = Builtin { definition: &DEFINITION, kind: Kind::Member, receiver: Some(Value::new(member)) };
        Ok(Ref::with_class(MemberDescriptor::class(), descriptor)?.into())
    }

    /// `__get__`.
    pub fn get(this: &Ref<Builtin>, instance: Option<&Value>, class: &Value, t: &mut Thread) -> PyResult<Value> {
        if let (Some(member), Some(instance)) = (this.member(), instance) {
            return member.read(instance);
        }
        let Definition { call, signature, .. } = this.definition;
        match (this.kind, instance) {
            (Kind::ClassAttribute, _) => call(&[], &[], t),
            (Kind::ClassMethod, _) => this.bound_to(signature.subclass(class)?.into()),
            (Kind::Function | Kind::Constructor, _) | (_, None) => Ok(this.into()),
            (Kind::Getter, Some(instance)) => {
                t.check_stack(" while getting an attribute")?;
                let args = Args::positional_only(std::slice::from_ref(instance));
                t.call_native(signature, Role::Getter, args, taking_args(*call))
            }
            (_, Some(instance)) => signature.check_instance(instance).and_then(|()| this.bound_to(instance.clone())),
        }
    }

    /// `__set__`, or `__delete__` without a value.
    pub fn set(this: &Ref<Builtin>, instance: &Value, value: Option<&Value>, t: &mut Thread) -> PyResult<()> {
        match this.member() {
            Some(member) => member.write(instance, value, t),
            None if this.definition.setter.is_none() && this.as_value().is_exactly::<MemberDescriptor>() => {
                Err(attribute_error("readonly attribute"))
            }
            None => this.call_setter(instance, value, t),
        }
    }

    fn call_setter(&self, instance: &Value, value: Option<&Value>, t: &mut Thread) -> PyResult<()> {
        self.definition.signature.check_instance(instance)?;
        let Some(setter) = self.definition.setter else {
            let class = self.owner().map(|class| class.full_name()).unwrap_or_default();
            return Err(attribute_error(format!("attribute '{}' of '{class}' objects is not writable", self.name())));
        };
        if value.is_none() && !self.definition.is_deletable {
            return Err(type_error(format!("{} may not be deleted", self.name())));
        }
        t.check_stack(" while setting an attribute")?;
        Args::positional_only(value.map_or(&[], std::slice::from_ref))
            .after(instance, |args| t.call_native(self.definition.signature, Role::Setter, args, taking_args(setter)))
            .map(drop)
    }
}
