//! `attrgetter`, `itemgetter` and `methodcaller`.

use pyweft_objects::prelude::*;

/// The one argument that each of these is called with.
#[inline]
fn sole_argument<'a, T: Class>(args: Args<'a>, t: &mut Thread) -> PyResult<&'a Value> {
    Ok(&args.for_new::<T>(T::class(), 1..=1, t)?[0])
}

/// One result as it is, and several as a tuple.
#[inline]
fn fetch<K>(keys: &[K], t: &mut Thread, fetch: impl Fn(&K, &mut Thread) -> PyResult<Value>) -> PyResult<Value> {
    match keys {
        [key] => fetch(key, t),
        [first, second] if !t.splits_operations() => Ok((fetch(first, t)?, fetch(second, t)?).into()),
        _ => Tuple::new(memory::try_collect(keys.iter().map(|key| t.poll().and_then(|()| fetch(key, t))))?)
            .map(Value::from),
    }
}

fn show(this: &Value, args: &Tuple, t: &mut Thread) -> PyResult<TextBuf> {
    show_call(this, Args::positional_only(args.items()), t)
}

fn show_call(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<TextBuf> {
    this.show_container(&format!("{}(...)", this.type_name()), t, |text, t| {
        write!(text, "{}(", this.type_name());
        text.push_reprs(args.positional().iter().cloned(), t)?;
        for (name, value) in args.keywords().iter() {
            [", ".into(), name.as_text(), "=".into()].into_iter().for_each(|part| text.push(part));
            text.push_repr(value, t)?;
        }
        text.push(")");
        Ok(())
    })
}

/// A function that reads the named attributes of its argument. A name may have dots in it.
#[derive(Trace)]
#[class(name = "attrgetter", module = "operator", call = AttributeGetter::call_object, methods)]
pub struct AttributeGetter {
    names: Ref<Tuple>,
    paths: Vec<Vec<Ref<Str>>>,
}

impl AttributeGetter {
    fn call_object(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        this.convert::<&Self>(t)?.__call__(args, t)
    }
}

/// Attribute caches know interned names only.
fn attribute_name(name: Ref<Str>) -> Ref<Str> {
    Str::find_interned(&name).unwrap_or(name)
}

#[methods]
impl AttributeGetter {
    /// (attr, /, *attrs)
    fn __new__(class: &Ref<Type>, args: Args<'_>, t: &mut Thread) -> PyResult<Ref<Self>> {
        let names = args.for_new::<Self>(class, 1..=usize::MAX, t)?;
        let path = |name: &Value| {
            let name = name.downcast::<Str>().ok_or_else(|| type_error("attribute name must be a string"))?;
            name.as_bytes()
                .split(|byte| *byte == b'.')
                .map(|part| Str::new(Text::from_encoded(part)).map(attribute_name))
                .collect()
        };
        Ok(Ref::new(AttributeGetter {
            paths: names.iter().map(path).collect::<PyResult<_>>()?,
            names: Tuple::from_slice(names)?,
        }))
    }

    fn __call__(&self, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        let object = sole_argument::<Self>(args, t)?;
        fetch(&self.paths, t, |path, t| path.iter().try_fold(object.clone(), |object, name| object.get_attr(name, t)))
    }

    #[getter]
    fn __text_signature__(&self) -> &'static str {
        "(obj, /)"
    }

    fn __repr__(this: &Ref<Self>, t: &mut Thread) -> PyResult<TextBuf> {
        show(this.as_value(), &this.names, t)
    }

    fn __reduce__(&self) -> Value {
        (Self::class(), &self.names).into()
    }
}

/// A function that subscripts its argument with the given keys.
#[derive(Trace)]
#[class(name = "itemgetter", module = "operator", call = ItemGetter::call_object, methods)]
pub struct ItemGetter {
    keys: Ref<Tuple>,
}

impl ItemGetter {
    fn call_object(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        this.convert::<&Self>(t)?.__call__(args, t)
    }
}

#[methods]
impl ItemGetter {
    /// (item, /, *items)
    fn __new__(class: &Ref<Type>, args: Args<'_>, t: &mut Thread) -> PyResult<Ref<Self>> {
        Ok(Ref::new(ItemGetter { keys: Tuple::from_slice(args.for_new::<Self>(class, 1..=usize::MAX, t)?)? }))
    }

    fn __call__(&self, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        let object = sole_argument::<Self>(args, t)?;
        fetch(self.keys.items(), t, |key, t| object.get_item(key, t))
    }

    #[getter]
    fn __text_signature__(&self) -> &'static str {
        "(obj, /)"
    }

    fn __repr__(this: &Ref<Self>, t: &mut Thread) -> PyResult<TextBuf> {
        show(this.as_value(), &this.keys, t)
    }

    fn __reduce__(&self) -> Value {
        (Self::class(), &self.keys).into()
    }
}

/// A function that calls the named method of its argument, with the other arguments given here.
#[derive(Trace)]
#[class(name = "methodcaller", module = "operator", methods)]
pub struct MethodCaller {
    name: Ref<Str>,
    values: Vec<Value>,
    keywords: Vec<Value>,
}

impl MethodCaller {
    fn args(&self) -> Args<'_> {
        Args::new(&self.values, &self.keywords)
    }
}

#[methods]
impl MethodCaller {
    /// (name, /, *args, **kwargs)
    fn __new__(_: &Ref<Type>, args: Args<'_>) -> PyResult<Ref<Self>> {
        let (name, args) = args
            .split_first()
            .ok_or_else(|| type_error("methodcaller needs at least one argument, the method name"))?;
        let name = attribute_name(name.downcast().cloned().ok_or_else(|| type_error("method name must be a string"))?);
        Ok(Ref::new(MethodCaller { name, values: memory::copy(args.values())?, keywords: memory::copy(args.names())? }))
    }

    fn __call__(&self, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        let object = sole_argument::<Self>(args, t)?;
        object.get_method(&self.name, t)?.call(object, self.args(), t)
    }

    #[getter]
    fn __text_signature__(&self) -> &'static str {
        "(obj, /)"
    }

    fn __repr__(this: &Ref<Self>, t: &mut Thread) -> PyResult<TextBuf> {
        this.args().after(this.name.as_value(), |args| show_call(this.as_value(), args, t))
    }

    fn __reduce__(&self, t: &mut Thread) -> PyResult<Value> {
        let (name, args) = (self.name.to_value(), self.args());
        if !args.has_keywords() {
            return Ok((Self::class(), Tuple::concatenate(&[name], args.positional())?).into());
        }
        let keywords = args.keywords().to_dict(t)?;
        let maker =
            t.import_from("functools", "partial")?.call_unpacked(&[Self::class().into(), name], Some(&keywords), t)?;
        Ok((maker, Tuple::from_slice(args.positional())?).into())
    }
}
