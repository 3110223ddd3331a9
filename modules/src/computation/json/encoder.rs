//! Writing JSON.

use std::borrow::Cow;

use foldhash::HashSet;
use pyweft_objects::builtins::{float_repr, int_literal};
use pyweft_objects::prelude::*;
use pyweft_objects::text;
use smallvec::SmallVec;

use super::{Functions, strings};

/// Turns a value into JSON.
#[derive(Trace)]
#[class(module = "_json", methods)]
pub struct Encoder {
    checks_cycles: bool,
    default: Value,
    string_encoder: Value,
    /// If the string encoder is one of this module's, whether it is the one that writes only ASCII.
    only_ascii: Option<bool>,
    indent: Option<Ref<Str>>,
    key_separator: Ref<Str>,
    item_separator: Ref<Str>,
    sort_keys: bool,
    skip_keys: bool,
    allow_nan: bool,
}

#[methods]
impl Encoder {
    fn __new__(
        _class: &Ref<Type>,
        #[named] markers: &Value,
        default: Value,
        encoder: Value,
        indent: &Value,
        key_separator: Ref<Str>,
        item_separator: Ref<Str>,
        sort_keys: bool,
        skipkeys: bool,
        allow_nan: bool,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        if !markers.is_none() && !markers.is_a::<Dict>() {
            return Err(type_error(format!(
                "make_encoder() argument 1 must be dict or None, not {}",
                markers.type_name()
            )));
        }
        let own = Functions::functions().iter().find(|function| function.to_value().is(&encoder));
        Ok(Ref::new(Encoder {
            checks_cycles: !markers.is_none(),
            default,
            only_ascii: own
                .and_then(|own| own.payload().name().strip_prefix("encode_basestring"))
                .map(|suffix| !suffix.is_empty()),
            string_encoder: encoder,
            indent: indent.convert::<Nullable<_>>(t)?.0,
            key_separator,
            item_separator,
            sort_keys,
            skip_keys: skipkeys,
            allow_nan,
        }))
    }

    fn __call__(
        &self,
        #[named] obj: &Value,
        #[rename("_current_indent_level")] level: isize,
        t: &mut Thread,
    ) -> PyResult<(TextBuf,)> {
        let mut writer =
            Writer { settings: self, out: TextBuf::new(), level: level.max(0) as usize, open: Open::default() };
        writer.value(obj, t)?;
        Ok((writer.out,))
    }
}

struct Writer<'a> {
    settings: &'a Encoder,
    out: TextBuf,
    level: usize,
    open: Open,
}

/// The ids of the objects that are being written. Most documents are too shallow to need the set.
#[derive(Default)]
struct Open {
    outer: SmallVec<[usize; 8]>,
    inner: HashSet<usize>,
}

impl Open {
    /// Says no if the object is open already.
    #[inline]
    fn enter(&mut self, id: usize) -> bool {
        if self.outer.contains(&id) {
            return false;
        } else if self.outer.len() == self.outer.inline_size() {
            return self.inner.insert(id);
        }
        self.outer.push(id);
        true
    }

    #[inline]
    fn leave(&mut self, id: usize) {
        if self.inner.is_empty() {
            self.outer.pop();
        } else {
            self.inner.remove(&id);
        }
    }
}

/// Says where in the document an error arose.
#[cold]
fn noted(raised: Raised, container: &Value, key: Option<&Value>, t: &mut Thread) -> Raised {
    let place = match key.map(|key| key.repr(t)) {
        Some(Ok(key)) => format!("item {key}"),
        Some(Err(failure)) => return failure.after(raised, t),
        None => "object".to_owned(),
    };
    raised.with_note(format!("when serializing {} {place}", container.class().dotted_name()), t)
}

impl Writer<'_> {
    /// The JSON for `None`, a truth value or a number.
    fn scalar(&self, value: &Value, t: &mut Thread) -> PyResult<Option<Cow<'static, str>>> {
        Ok(Some(match (value.as_bool(), value.as_float()) {
            _ if value.is_none() => "null".into(),
            (Some(flag), _) => if flag { "true" } else { "false" }.into(),
            (_, Some(number)) if number.is_finite() => float_repr(number).into(),
            (_, Some(_)) if !self.settings.allow_nan => {
                return Err(value_error(format!(
                    "Out of range float values are not JSON compliant: {}",
                    value.repr(t)?
                )));
            }
            (_, Some(number)) if number.is_nan() => "NaN".into(),
            (_, Some(number)) => if number > 0.0 { "Infinity" } else { "-Infinity" }.into(),
            _ => match value.as_big() {
                Some(number) => int_literal(&number, 10, t)?.to_string().into(),
                None => return Ok(None),
            },
        }))
    }

    fn string(&mut self, string: &Ref<Str>, t: &mut Thread) -> PyResult<()> {
        if let Some(only_ascii) = self.settings.only_ascii {
            return strings::write_quoted(string.as_text(), only_ascii, &mut self.out, t);
        }
        let wrong = |encoded: Value| type_error(format!("encoder() must return a string, not {}", encoded.type_name()));
        self.out.push(&self.settings.string_encoder.call1(string.as_value(), t)?.into_ref::<Str>().map_err(wrong)?);
        Ok(())
    }

    fn value(&mut self, value: &Value, t: &mut Thread) -> PyResult<()> {
        t.poll()?;
        if let Some(number) = value.as_small_int() {
            self.out.push(itoa::Buffer::new().format(number));
            return Ok(());
        } else if let Some(string) = value.downcast::<Str>() {
            return self.string(string, t);
        } else if let Some(text) = self.scalar(value, t)? {
            self.out.push(&*text);
            return Ok(());
        }
        t.check_stack(" while encoding a JSON object")?;
        if self.settings.checks_cycles && !self.open.enter(value.id()) {
            return Err(value_error("Circular reference detected"));
        }
        if value.downcast::<List>().is_some() || value.downcast::<Tuple>().is_some() {
            self.array(value, t)?;
        } else if let Some(dict) = value.downcast::<Dict>() {
            self.object(dict, t)?;
        } else {
            let substitute = self.settings.default.call1(value, t)?;
            self.value(&substitute, t).map_err(|raised| noted(raised, value, None, t))?;
        }
        self.open.leave(value.id());
        Ok(())
    }

    fn new_line(&mut self, t: &mut Thread) -> PyResult<()> {
        if let Some(indent) = &self.settings.indent {
            self.out.push("\n");
            self.out.push(Text::from_encoded(&text::repeat(indent.as_bytes(), self.level, t)?));
        }
        Ok(())
    }

    /// Starts an item, which `count` others came before.
    fn begin_item(&mut self, count: &mut usize, t: &mut Thread) -> PyResult<()> {
        if *count == 0 {
            self.level += 1
        } else {
            self.out.push(&self.settings.item_separator)
        }
        *count += 1;
        self.new_line(t)
    }

    fn close(&mut self, closer: &str, count: usize, t: &mut Thread) -> PyResult<()> {
        if count > 0 {
            self.level -= 1;
            self.new_line(t)?;
        }
        self.out.push(closer);
        Ok(())
    }

    fn array(&mut self, array: &Value, t: &mut Thread) -> PyResult<()> {
        let (mut items, mut count) = (array.iterate(t)?, 0);
        self.out.push("[");
        while let Some(item) = items.next(t)? {
            self.begin_item(&mut count, t)?;
            self.value(&item, t).map_err(|raised| noted(raised, array, Some(&(count - 1).into()), t))?;
        }
        self.close("]", count, t)
    }

    fn object(&mut self, dict: &Ref<Dict>, t: &mut Thread) -> PyResult<()> {
        let (object, mut count) = (dict.as_value(), 0);
        self.out.push("{");
        if dict.is_empty() || object.is_exactly::<Dict>() && !self.settings.sort_keys {
            dict.items().try_for_each(|(key, value)| self.member(object, &key, &value, &mut count, t))?;
        } else {
            let items: Value = List::new(object.call_method(name!("items"), &[], t)?.to_vec(t)?)?.into();
            if self.settings.sort_keys {
                items.call_method(name!("sort"), &[], t)?;
            }
            for item in items.to_vec(t)? {
                let Some([key, value]) = item.downcast::<Tuple>().map(|pair| pair.items()) else {
                    return Err(value_error("items must return 2-tuples"));
                };
                self.member(object, key, value, &mut count, t)?;
            }
        }
        self.close("}", count, t)
    }

    fn member(
        &mut self,
        object: &Value,
        key: &Value,
        value: &Value,
        count: &mut usize,
        t: &mut Thread,
    ) -> PyResult<()> {
        let name = match key.downcast::<Str>() {
            Some(name) => name.clone(),
            None => match self.scalar(key, t)? {
                Some(text) => Str::new(&*text)?,
                None if self.settings.skip_keys => return t.poll(),
                None => {
                    let class = key.class().name();
                    return Err(type_error(format!("keys must be str, int, float, bool or None, not {class}")));
                }
            },
        };
        self.begin_item(count, t)?;
        self.string(&name, t)?;
        self.out.push(&self.settings.key_separator);
        self.value(value, t).map_err(|raised| noted(raised, object, Some(key), t))
    }
}
