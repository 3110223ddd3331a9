//! `functools.partial` and its `Placeholder`.

use pyweft_objects::prelude::*;
use pyweft_objects::{Borrowed, dict_attribute, generic_class};
use smallvec::SmallVec;

/// The class of `Placeholder`, which holds the place of a positional argument that is given later.
#[derive(Trace)]
#[class(name = "_PlaceholderType", module = "functools", methods)]
pub struct Placeholder(());

#[derive(Default, Trace)]
struct OnlyPlaceholder(Slot);

impl Placeholder {
    pub fn get(t: &Thread) -> Value {
        t.state::<OnlyPlaceholder>().0.get_or_insert(Value::new(Placeholder(())), t)
    }
}

#[methods]
impl Placeholder {
    fn __new__(_: &Ref<Type>, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        if args.is_empty() { Ok(Placeholder::get(t)) } else { Err(type_error("PlaceholderType takes no arguments")) }
    }

    fn __repr__(&self) -> &'static str {
        "Placeholder"
    }

    fn __reduce__(&self) -> &'static str {
        "Placeholder"
    }
}

fn is_placeholder(value: &Value) -> bool {
    value.exact::<Placeholder>().is_some()
}

/// What a partial calls. `__setstate__` replaces it whole, so a call under way is not disturbed.
#[derive(Trace)]
#[class(name = "_partial_state", module = "functools")]
struct Prepared {
    function: Value,
    args: Ref<Tuple>,
    keywords: Ref<Dict>,
    placeholders: usize,
}

impl Prepared {
    fn new(function: Value, args: Ref<Tuple>, keywords: Ref<Dict>) -> Ref<Prepared> {
        let placeholders = args.items().iter().filter(|item| is_placeholder(item)).count();
        Ref::new(Prepared { function, args, keywords, placeholders })
    }

    /// The stored arguments with `later` in the placeholders, and then the rest of `later`.
    #[inline]
    fn filled_with<'a>(&'a self, later: &'a [Value]) -> PyResult<SmallVec<[Borrowed<'a>; 8]>> {
        memory::check(4 * (size_of_val(self.args.items()) + size_of_val(later)))?;
        let mut later = later.iter();
        let fill = |item: &'a Value| if is_placeholder(item) { later.next().unwrap_or(item) } else { item };
        // Pushing a few items is much quicker than `extend`.
        let mut all = SmallVec::new();
        self.args.items().iter().map(fill).for_each(|item| all.push(item.borrowed()));
        later.for_each(|item| all.push(item.borrowed()));
        Ok(all)
    }
}

fn refuse_trailing_placeholder(args: &[Value]) -> PyResult<()> {
    if args.last().is_some_and(is_placeholder) {
        Err(type_error("trailing Placeholders are not allowed"))
    } else {
        Ok(())
    }
}

/// A function with some of its arguments already given.
#[derive(Trace)]
#[class(name = "partial", module = "functools", subclassable, dict, weakrefs, methods = [methods, generic, dict_attribute])]
pub struct Partial(Slot);

generic_class!(Partial);
dict_attribute!(Partial);

impl Partial {
    #[inline]
    fn prepared(&self) -> PyResult<Ref<Prepared>> {
        self.0.get_as().ok_or_else(|| system_error("a partial has lost its function"))
    }

    /// What `function` would call, if it is a partial that nothing has been added to.
    fn see_through(function: &Value, t: &mut Thread) -> PyResult<Option<Ref<Prepared>>> {
        match function.downcast::<Partial>() {
            Some(inner) if function.class().inherits(name!("__call__"), Partial::class(), t) => {
                let has_attributes = function.instance_dict(t)?.is_some_and(|attributes| !attributes.is_empty());
                if has_attributes { Ok(None) } else { inner.prepared().map(Some) }
            }
            _ => Ok(None),
        }
    }
}

#[methods]
impl Partial {
    /// (func, /, *args, **keywords)
    fn __new__(class: &Ref<Type>, args: Args<'_>, t: &mut Thread) -> PyResult<Ref<Self>> {
        let (function, args) =
            args.split_first().ok_or_else(|| type_error("type 'partial' takes at least one argument"))?;
        if !function.is_callable(t) {
            return Err(type_error("the first argument must be callable"));
        }
        refuse_trailing_placeholder(args.positional())?;
        if args.keywords().iter().any(|(_, value)| is_placeholder(value)) {
            return Err(type_error("Placeholder cannot be passed as a keyword argument"));
        }
        let keywords = args.keywords().to_dict(t)?;
        let prepared = match Partial::see_through(function, t)? {
            None => Prepared::new(function.clone(), Tuple::from_slice(args.positional())?, keywords),
            Some(inner) => {
                let merged = inner.keywords.duplicate(t)?;
                merged.merge(keywords.as_value(), t)?;
                let args = Tuple::from_slice(Borrowed::as_values(&inner.filled_with(args.positional())?))?;
                Prepared::new(inner.function.clone(), args, merged)
            }
        };
        Ref::with_class(class, Partial(Slot::new(prepared)))
    }

    fn __call__(&self, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        let prepared = self.prepared()?;
        let (wanted, given) = (prepared.placeholders, args.positional().len());
        if given < wanted {
            return Err(type_error(format!(
                "missing positional arguments in 'partial' call; expected at least {wanted}, got {given}"
            )));
        }
        if prepared.keywords.is_empty() {
            let values = prepared.filled_with(args.values())?;
            return prepared.function.call_with(Args::new(Borrowed::as_values(&values), args.names()), t);
        }
        let mut keywords = prepared.keywords.clone();
        if args.has_keywords() {
            keywords = keywords.duplicate(t)?;
            args.keywords().iter().try_for_each(|(name, value)| keywords.insert(name, value, t).map(drop))?;
        }
        let positional = prepared.filled_with(args.positional())?;
        prepared.function.call_unpacked(Borrowed::as_values(&positional), Some(&keywords), t)
    }

    fn __get__(this: &Value, instance: &Value, owner: Nullable<&Value>) -> PyResult<Value> {
        super::bind(this, instance, owner)
    }

    /// The function that is called.
    #[getter]
    fn func(&self) -> PyResult<Value> {
        Ok(self.prepared()?.function.clone())
    }

    /// The positional arguments that come first in every call.
    #[getter]
    fn args(&self) -> PyResult<Ref<Tuple>> {
        Ok(self.prepared()?.args.clone())
    }

    /// The keyword arguments of every call that does not give them itself.
    #[getter]
    fn keywords(&self) -> PyResult<Ref<Dict>> {
        Ok(self.prepared()?.keywords.clone())
    }

    fn __repr__(this: &Ref<Self>, t: &mut Thread) -> PyResult<TextBuf> {
        let (prepared, class) = (this.prepared()?, this.as_value().class());
        this.as_value().show_container("...", t, |text, t| {
            text.push(&class.as_value().get_attr(name!("__module__"), t)?.str(t)?);
            write!(text, ".{}(", class.qualified_name());
            text.push_reprs([&prepared.function].into_iter().chain(prepared.args.items()).cloned(), t)?;
            for (name, value) in prepared.keywords.duplicate(t)?.items() {
                [", ".into(), name.str(t)?.as_text(), "=".into()].into_iter().for_each(|part| text.push(part));
                text.push_repr(&value, t)?;
            }
            text.push(")");
            Ok(())
        })
    }

    fn __reduce__(this: &Ref<Self>, t: &mut Thread) -> PyResult<Value> {
        let (prepared, this) = (this.prepared()?, this.as_value());
        let attributes = this.instance_dict(t)?.filter(|attributes| !attributes.is_empty());
        let state = (&prepared.function, &prepared.args, &prepared.keywords, attributes);
        Ok((this.class(), (&prepared.function,), state).into())
    }

    fn __setstate__(this: &Ref<Self>, state: &Value, t: &mut Thread) -> PyResult<()> {
        let invalid = || type_error("invalid partial state");
        let dict_or_none = |value: &Value| match value.downcast::<Dict>() {
            None if value.is_none() => Ok(Dict::new()),
            dict => dict.cloned().ok_or_else(invalid),
        };
        let Some([function, args, keywords, attributes]) = state.downcast::<Tuple>().map(|state| state.items()) else {
            return Err(invalid());
        };
        let (mut keywords, attributes) = (dict_or_none(keywords)?, dict_or_none(attributes)?);
        let args = args.downcast::<Tuple>().filter(|_| function.is_callable(t)).ok_or_else(invalid)?;
        refuse_trailing_placeholder(args.items())?;
        if !keywords.as_value().is_exactly::<Dict>() {
            keywords = keywords.duplicate(t)?;
        }
        let args = if args.as_value().is_exactly::<Tuple>() { args.clone() } else { Tuple::from_slice(args.items())? };
        this.0.set(Prepared::new(function.clone(), args, keywords), t);
        this.as_value().set_instance_dict(attributes, t)
    }
}
