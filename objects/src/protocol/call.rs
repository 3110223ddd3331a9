//! Calling objects, special methods and classes.

use crate::builtins::StaticMethod;
use crate::class::flags;
use crate::native::Builtin;
use crate::prelude::*;
use crate::{Borrowed, Raw};

impl Value {
    #[inline(always)]
    pub fn call_with(&self, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        t.check_stack(" while calling a Python object")?;
        match self.class_data().layout.call {
            Some(call) => call(self, args.relayed(), t),
            None => self.call_through_class(args.relayed(), t),
        }
    }

    fn call_through_class(&self, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        match self.class_data().lookup(name!("__call__"), t) {
            Some(method) => method.call_as_method(self, args, t),
            None => Err(type_error(format!("'{}' object is not callable", self.type_name()))),
        }
    }

    #[inline]
    pub fn call(&self, args: &[Value], t: &mut Thread) -> PyResult<Value> {
        self.call_with(Args::positional_only(args), t)
    }

    #[inline]
    pub fn call0(&self, t: &mut Thread) -> PyResult<Value> {
        self.call(&[], t)
    }

    #[inline]
    pub fn call1(&self, argument: &Value, t: &mut Thread) -> PyResult<Value> {
        self.call(std::slice::from_ref(argument), t)
    }

    #[inline]
    pub fn call2(&self, first: &Value, second: &Value, t: &mut Thread) -> PyResult<Value> {
        self.call(Borrowed::as_values(&[first.borrowed(), second.borrowed()]), t)
    }

    /// `self(*positional, **keywords)`.
    pub fn call_unpacked(&self, positional: &[Value], keywords: Option<&Dict>, t: &mut Thread) -> PyResult<Value> {
        let Some(keywords) = keywords.filter(|keywords| !keywords.is_empty()) else { return self.call(positional, t) };
        let (mut values, mut names) = (memory::copy(positional)?, memory::with_capacity(keywords.len())?);
        for (name, value) in keywords.items() {
            if name.downcast::<Str>().is_none() {
                return Err(type_error("keywords must be strings"));
            }
            memory::pace(names.len())?;
            memory::push(&mut names, name)?;
            memory::push(&mut values, value)?;
        }
        self.call_with(Args::new(&values, &names), t)
    }

    pub fn is_callable(&self, t: &mut Thread) -> bool {
        self.class_data().layout.call.is_some() || self.has_special(name!("__call__"), t)
    }

    /// Calls this attribute of `receiver`'s class as if it had been looked up on `receiver`.
    #[inline(always)]
    pub fn call_as_method(&self, receiver: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        args.after(receiver, |args| self.call_unbound(args.values(), args.names(), t))
    }

    /// As `call_as_method`, with one argument.
    #[inline(always)]
    pub(crate) fn call_as_operator(&self, receiver: &Value, other: &Value, t: &mut Thread) -> PyResult<Value> {
        let operands = [receiver.borrowed(), other.borrowed()];
        self.call_unbound_inline(Args::positional_only(Borrowed::as_values(&operands)), t)
    }

    /// As `call_as_method`, with the receiver first among the arguments.
    #[inline(never)]
    fn call_unbound(&self, values: &[Value], names: &[Value], t: &mut Thread) -> PyResult<Value> {
        self.call_unbound_inline(Args::new(values, names), t)
    }

    #[inline(always)]
    fn call_unbound_inline(&self, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        match self.downcast::<Builtin>().filter(|builtin| builtin.is_unbound_method()) {
            Some(builtin) => {
                t.check_stack(" while calling a Python object")?;
                builtin.call(args, t)
            }
            None if self.class_data().has_flag(flags::BINDS_SELF) => self.call_with(args, t),
            None => self.bind_and_call(args.values(), args.names(), t),
        }
    }

    #[cold]
    fn bind_and_call(&self, values: &[Value], names: &[Value], t: &mut Thread) -> PyResult<Value> {
        let (receiver, args) = Args::new(values, names).split_first().expect("a method's call has a receiver");
        self.bind(Some(receiver), receiver.class().as_value(), t)?.call_with(args, t)
    }

    /// `self.name(*args)`.
    pub fn call_method(&self, name: &Ref<Str>, args: &[Value], t: &mut Thread) -> PyResult<Value> {
        self.get_method(name, t)?.call(self, Args::positional_only(args), t)
    }

    /// Whether the class has the special method. One that is set to `None` counts.
    #[inline]
    pub fn has_special(&self, name: Name, t: &mut Thread) -> bool {
        self.class_data().lookup(name, t).is_some()
    }

    /// The class's special method, bound to this object.
    pub fn get_special(&self, name: Name, t: &mut Thread) -> PyResult<Option<Value>> {
        self.class_data().lookup(name, t).map(|found| found.bind(Some(self), self.class().as_value(), t)).transpose()
    }

    /// Calls the class's special method, if it has one.
    #[inline(always)]
    pub fn call_special(&self, name: Name, args: &[Value], t: &mut Thread) -> PyResult<Option<Value>> {
        Args::positional_only(args).after(self, |args| Value::dispatch(name, args.values(), t))
    }

    /// As `call_special` on the first of `operands`, with the rest.
    #[inline(never)]
    pub fn dispatch(name: Name, operands: &[Value], t: &mut Thread) -> PyResult<Option<Value>> {
        match operands[0].class_data().lookup(name, t) {
            Some(method) => method.call_unbound_inline(Args::positional_only(operands), t).map(Some),
            None => Ok(None),
        }
    }
}

/// `type.__call__`: `__new__`, then `__init__`.
pub(crate) fn construct(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
    let class = this.convert::<&Ref<Type>>(t)?;
    if let ([object], false, true) = (args.values(), args.has_keywords(), class.is(Type::class())) {
        return Ok(object.class().into());
    }
    if class.traits(t) & flags::traits::PLAIN_EXCEPTION != 0 && !args.has_keywords() {
        return Ok(BaseException::create(class, Tuple::from_slice(args.values())?)?.into());
    }
    if class.is(Type::class()) && args.positional().len() != 3 {
        let is_query = args.positional().len() == 1;
        return Err(type_error(if is_query {
            "type() takes no keyword arguments"
        } else {
            "type() takes 1 or 3 arguments"
        }));
    }
    args.after(this, |args| match class.shortcuts().and_then(|native| native.new) {
        Some(_) => class.construct_natively(args.values(), args.names(), t),
        None => {
            let found = class.lookup(name!("__new__"), t).unwrap_or(Value::NONE);
            let is_plain = this.is_exactly::<Type>();
            let function = found.exact::<StaticMethod>().filter(|_| is_plain).and_then(|it| it.function.get());
            let instance = match (found.exact::<Builtin>(), function) {
                (Some(new), _) => t.check_stack(" while calling a Python object").and_then(|()| new.call(args, t)),
                (_, Some(new)) => new.call_with(args, t),
                _ => this.get_attr(name!("__new__"), t)?.call_with(args, t),
            };
            class.initialize(instance?, args.values(), args.names(), t)
        }
    })
}

impl Type {
    /// Whether calling it is no more than [`Type::construct_natively`]. That never changes.
    pub fn is_constructed_natively(&self, t: &Thread) -> bool {
        self.shortcuts().is_some_and(|native| native.new.is_some())
            && !self.as_object().is(Type::class())
            && self.traits(t) & flags::traits::PLAIN_EXCEPTION == 0
    }

    /// Whether calling it does more than make a blank instance and run `__init__`. It may say no when it does.
    #[inline]
    pub fn is_known_to_construct_its_own_way(&self) -> bool {
        let metaclass = self.as_object().as_value().class_data();
        self.known_traits().is_some_and(|found| found & flags::traits::PLAIN_NEW == 0)
            || metaclass.known_traits().is_some_and(|found| found & flags::traits::CLASS_CALL == 0)
    }

    /// Calls a native class, which is the first of `values`. The caller has checked the stack, and called `shortcuts`.
    #[inline(always)]
    pub fn construct_natively(&self, values: &[Value], names: &[Value], t: &mut Thread) -> PyResult<Value> {
        let Some((native, new)) = self.known_shortcuts().and_then(|native| Some((native, native.new?))) else {
            return Err(system_error("the class has no native constructor"));
        };
        let instance = new.payload().call_unbound(values, names, t)?;
        if native.init.is_none() && std::ptr::eq(instance.class_data(), self) {
            return Ok(instance);
        }
        self.initialize(instance, values, names, t)
    }

    /// Runs `__init__` on what `__new__` has made from these arguments, the first of which is this class.
    #[inline(never)]
    fn initialize(&self, instance: Value, values: &[Value], names: &[Value], t: &mut Thread) -> PyResult<Value> {
        let (class, args) = (instance.class_data(), Args::new(&values[1..], names));
        if let Some(init) = self.known_shortcuts().and_then(|native| native.init).filter(|_| std::ptr::eq(class, self))
        {
            args.after(&instance, |args| init.payload().call_unbound(args.values(), args.names(), t))?;
        // `object.__init__` would do nothing: `object.__new__` has refused any arguments that nothing else takes.
        } else if class.traits(t) & flags::traits::PLAIN_INIT == 0
            && class.is_subclass_of(self)
            && let Some(init) = class.lookup(name!("__init__"), t)
        {
            Type::check_init_result(&init.call_as_method(&instance, args, t)?)?;
        }
        Ok(instance)
    }

    /// `__init__`, if calling this class only makes a blank instance and runs that.
    #[inline]
    pub fn plain_initializer(&self, t: &mut Thread) -> Option<Value> {
        let is_plain = self.traits(t) & flags::traits::PLAIN_NEW != 0
            && self.as_object().as_value().class_data().traits(t) & flags::traits::CLASS_CALL != 0
            && !self.is_abstract.load(std::sync::atomic::Ordering::Relaxed);
        is_plain.then(|| self.lookup(name!("__init__"), t))?
    }

    /// As `plain_initializer`, uncounted, if the thread remembers it. Otherwise empty.
    #[inline(always)]
    pub fn peek_plain_initializer(&self, t: &Thread) -> Raw {
        let metaclass = self.as_object().as_value().class_data().known_traits();
        let is_plain = metaclass.is_some_and(|found| found & flags::traits::CLASS_CALL != 0)
            && !self.is_abstract.load(std::sync::atomic::Ordering::Relaxed);
        let found = t.cached_attribute(self, name!("__init__").as_value().raw());
        found.filter(|found| is_plain && found.traits & flags::traits::PLAIN_NEW != 0).map_or(Raw::EMPTY, |it| it.value)
    }

    /// Whether its `__init__` is known to be `object`'s.
    #[inline(always)]
    pub fn has_plain_init(&self) -> bool {
        self.known_traits().is_some_and(|found| found & flags::traits::PLAIN_INIT != 0)
    }

    #[inline]
    pub fn check_init_result(result: &Value) -> PyResult<()> {
        if result.is_none() {
            return Ok(());
        }
        Err(type_error(format!("__init__() should return None, not '{}'", result.type_name())))
    }
}
