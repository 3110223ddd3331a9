//! Tuples whose items have names, such as `time.struct_time`, and which may have more fields than they show.

use crate::prelude::*;

/// Defines a subclass of `tuple` with named items, and `create([..])`, which takes every field in order.
///
/// `unnamed N` adds items that have no name, `hidden { .. }` adds fields that are not items, and `sealed`
/// stops Python from making instances.
///
/// ```ignore
/// struct_sequence! {
///     /// A place on a screen.
///     pub struct Point("screen", "point") { x, y } unnamed 0 hidden { depth }
/// }
/// let origin = Point::create([0.into(), 0.into(), Value::NONE])?;
/// ```
#[macro_export]
macro_rules! struct_sequence {
    (
        $(#[$doc:meta])* $visibility:vis struct $class:ident($module:literal, $name:literal $(, $sealed:ident)?)
        { $($(#[$field_doc:meta])* $field:ident),* $(,)? }
        $(unnamed $unnamed:literal)?
        $(hidden { $($(#[$hidden_doc:meta])* $hidden:ident),* $(,)? })?
    ) => {
        $(#[$doc])*
        #[$crate::prelude::class(name = $name, module = $module, base = $crate::Tuple, members = 1, methods = [fields])]
        $visibility struct $class;

        const _: () = {
            use $crate::prelude::*;

            static SHAPE: $crate::builtins::StructShape = $crate::builtins::StructShape {
                named: &[$(stringify!($field)),*],
                unnamed: 0 $(+ $unnamed)?,
                hidden: &[$($(stringify!($hidden)),*)?],
                is_sealed: !concat!("" $(, stringify!($sealed))?).is_empty(),
            };

            #[allow(non_camel_case_types, clippy::enum_variant_names)]
            enum Field { $($field,)* $($($hidden,)*)? }

            impl $class {
                #[allow(dead_code)]
                pub fn create(fields: impl IntoIterator<Item = Value>) -> PyResult<Ref<Tuple>> {
                    SHAPE.create($class::class(), fields.into_iter().collect())
                }
            }

            #[methods(fields)]
            impl $class {
                $($(#[$field_doc])* #[getter] fn $field(this: &Value) -> Value {
                    SHAPE.field(this, Field::$field as usize)
                })*

                $($($(#[$hidden_doc])* #[getter] fn $hidden(this: &Value) -> Value {
                    SHAPE.field(this, Field::$hidden as usize)
                })*)?

                fn __new__(class: &Ref<Type>, args: Args<'_>, t: &mut Thread) -> PyResult<Ref<Tuple>> {
                    SHAPE.construct(class, args, t)
                }

                fn __repr__(this: &Value, t: &mut Thread) -> PyResult<TextBuf> {
                    SHAPE.show(this, t)
                }

                fn __setattr__(this: &Value, name: &Value, value: Value, t: &mut Thread) -> PyResult<()> {
                    SHAPE.assign(this, name.as_attribute_name()?, value, t)
                }

                fn __reduce__(this: &Value, t: &mut Thread) -> PyResult<Value> {
                    SHAPE.reduce(this, t)
                }

                /// A copy in which the named fields have new values.
                fn __replace__(this: &Value, changes: Keywords<'_>, t: &mut Thread) -> PyResult<Ref<Tuple>> {
                    SHAPE.replace(this, changes, t)
                }

                #[class_attribute]
                fn __match_args__() -> PyResult<Ref<Tuple>> {
                    SHAPE.match_args()
                }

                #[class_attribute]
                fn n_sequence_fields() -> usize {
                    SHAPE.named.len() + SHAPE.unnamed
                }

                #[class_attribute]
                fn n_fields() -> usize {
                    SHAPE.named.len() + SHAPE.unnamed + SHAPE.hidden.len()
                }

                #[class_attribute]
                fn n_unnamed_fields() -> usize {
                    SHAPE.unnamed
                }
            }
        };
    };
}

/// The member that holds the hidden fields, as a tuple.
const HIDDEN: usize = 0;

/// The fields of one class that [`struct_sequence!`] defined.
pub struct StructShape {
    pub named: &'static [&'static str],
    pub unnamed: usize,
    pub hidden: &'static [&'static str],
    pub is_sealed: bool,
}

fn items_of(value: &Value) -> &[Value] {
    value.downcast::<Tuple>().map_or(&[], |tuple| tuple.items())
}

/// What `__new__` takes, bound as a function's arguments are.
#[class(name = "structseq")]
struct Arguments;

#[methods]
impl Arguments {
    #[static_method]
    fn structseq(#[named] sequence: Value, dict: Option<Value>) -> (Value, Value) {
        (sequence, dict.unwrap_or_else(|| Dict::new().into()))
    }
}

impl StructShape {
    fn shown(&self) -> usize {
        self.named.len() + self.unnamed
    }

    fn names(&self) -> impl Iterator<Item = &'static str> {
        self.named.iter().chain(self.hidden).map(|name| name.trim_start_matches("r#"))
    }

    /// Fields that are left out are `None`.
    pub fn create(&self, class: &Type, mut fields: Vec<Value>) -> PyResult<Ref<Tuple>> {
        fields.resize(self.shown() + self.hidden.len(), Value::NONE);
        let hidden = Tuple::new(fields.split_off(self.shown()))?;
        let made = Tuple::with_class(class, fields)?;
        made.as_value().set_member(HIDDEN, Some(hidden.into()), crate::thread::current());
        Ok(made)
    }

    /// `index` counts only the fields that have names.
    pub fn field(&self, this: &Value, index: usize) -> Value {
        let Some(hidden_index) = index.checked_sub(self.named.len()) else { return items_of(this).get(index).into() };
        let hidden = this.member(HIDDEN).and_then(|hidden| items_of(&hidden).get(hidden_index).cloned());
        // The first hidden fields are finer forms of the unnamed items, which stand in when they are missing.
        hidden.and_then(Value::unless_none).or_else(|| items_of(this).get(index).cloned()).into()
    }

    fn has_field(&self, name: &Str) -> bool {
        self.names().any(|known| known.as_bytes() == name.as_bytes())
    }

    pub fn assign(&self, this: &Value, name: &Ref<Str>, value: Value, t: &mut Thread) -> PyResult<()> {
        if self.has_field(name) {
            Err(attribute_error("readonly attribute"))
        } else {
            this.assign_plain_attr(name, Some(value), t)
        }
    }

    pub fn match_args(&self) -> PyResult<Ref<Tuple>> {
        Tuple::new(self.names().take(self.named.len()).map(Value::from).collect::<Vec<_>>())
    }

    pub fn construct(&self, class: &Type, args: Args<'_>, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        let name = class.full_name();
        if self.is_sealed {
            return Err(type_error(format!("cannot create '{name}' instances")));
        }
        let bound = Arguments::methods()[0].payload.call(args, t)?;
        let [sequence, extras] = items_of(&bound) else { return Err(system_error("arguments were not bound")) };
        if !sequence.is_iterable(t) {
            return Err(type_error("constructor requires a sequence"));
        }
        let mut fields = sequence.to_vec(t)?;
        let extras = extras.downcast::<Dict>();
        let extras = extras.ok_or_else(|| type_error(format!("{name}() takes a dict as second arg, if any")))?;
        let (given, fewest, most) = (fields.len(), self.shown(), self.shown() + self.hidden.len());
        if !(fewest..=most).contains(&given) {
            let wanted = match given < fewest {
                _ if fewest == most => format!("a {most}"),
                true => format!("an at least {fewest}"),
                false => format!("an at most {most}"),
            };
            return Err(type_error(format!("{name}() takes {wanted}-sequence ({given}-sequence given)")));
        }
        let mut used = 0;
        for hidden in self.names().skip(given - self.unnamed) {
            let value = extras.get(&hidden.into(), t)?;
            used += usize::from(value.is_some());
            fields.push(value.into());
        }
        if used < extras.len() {
            return Err(type_error(format!("{name}() got duplicate or unexpected field name(s)")));
        }
        self.create(class, fields)
    }

    pub fn show(&self, this: &Value, t: &mut Thread) -> PyResult<TextBuf> {
        let mut text = TextBuf::new();
        write!(text, "{}(", this.type_name());
        for (index, (name, item)) in self.names().zip(items_of(this)).enumerate() {
            write!(text, "{}{name}=", if index == 0 { "" } else { ", " });
            text.push_repr(item, t)?;
        }
        text.push(")");
        Ok(text)
    }

    pub fn reduce(&self, this: &Value, t: &mut Thread) -> PyResult<Value> {
        let hidden = Dict::new();
        for (index, name) in self.names().enumerate().skip(self.named.len()) {
            hidden.insert(name, self.field(this, index), t)?;
        }
        Ok((this.class(), (Tuple::from_slice(items_of(this))?, hidden)).into())
    }

    pub fn replace(&self, this: &Value, changes: Keywords<'_>, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        if self.unnamed > 0 {
            let name = this.type_name();
            return Err(type_error(format!(
                "__replace__() is not supported for {name} because it has unnamed field(s)"
            )));
        }
        let unknown = List::new(changes.iter().filter(|(name, _)| !self.has_field(name)).map(|(name, _)| name.into()))?;
        if !unknown.is_empty() {
            return Err(type_error(format!("Got unexpected field name(s): {}", unknown.as_value().repr(t)?)));
        }
        let value = |(index, name)| changes.get(name).cloned().unwrap_or_else(|| self.field(this, index));
        self.create(&this.class(), self.names().enumerate().map(value).collect())
    }
}
