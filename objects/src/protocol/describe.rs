//! `repr`, `str` and `format`.

use crate::prelude::*;

/// The containers whose `repr` is under way on this thread.
#[derive(Default)]
struct BeingShown(foldhash::HashSet<usize>);

impl Value {
    fn text_from(&self, method: Name, doing: &str, t: &mut Thread) -> PyResult<Ref<Str>> {
        if let Some(number) = self.as_small_int() {
            return Str::from_ascii(itoa::Buffer::new().format(number).as_bytes());
        }
        t.check_stack(doing)?;
        let result = self.call_special(method, &[], t)?.unwrap_or(Value::NONE);
        result
            .into_ref()
            .map_err(|result| type_error(format!("{method} returned non-string (type {})", result.type_name())))
    }

    pub fn repr(&self, t: &mut Thread) -> PyResult<Ref<Str>> {
        if let Some(text) = self.exact::<Str>().and_then(|text| text.plain_repr()) {
            return text;
        }
        self.text_from(name!("__repr__"), " while getting the repr of an object", t)
    }

    #[inline]
    pub fn str(&self, t: &mut Thread) -> PyResult<Ref<Str>> {
        match self.exact::<Str>() {
            Some(text) => Ok(text.clone()),
            None => self.text_from(name!("__str__"), " while getting the str of an object", t),
        }
    }

    /// `ascii(self)`.
    pub fn ascii(&self, t: &mut Thread) -> PyResult<Ref<Str>> {
        let text = self.repr(t)?;
        if text.is_ascii() {
            return Ok(text);
        }
        let mut escaped = TextBuf::new();
        for (index, code) in text.as_text().chars().enumerate() {
            memory::pace(index)?;
            if code < 0x80 { escaped.push_char(code) } else { crate::text::write_escape(code, &mut escaped) }
        }
        escaped.finish()
    }

    /// `format(self, spec)`.
    pub fn format(&self, spec: &Ref<Str>, t: &mut Thread) -> PyResult<Ref<Str>> {
        if spec.is_empty() && (self.exact::<Str>().is_some() || self.as_small_int().is_some()) {
            return self.str(t);
        }
        let result = self.call_special(name!("__format__"), std::slice::from_ref(spec.as_value()), t)?;
        let result =
            result.ok_or_else(|| type_error(format!("Type {} doesn't define __format__", self.type_name())))?;
        result
            .into_ref()
            .map_err(|result| type_error(format!("__format__ must return a str, not {}", result.type_name())))
    }

    /// Runs `show`, or gives `None` if this object's `repr` is already under way.
    pub fn unless_recursive<R>(
        &self,
        t: &mut Thread,
        show: impl FnOnce(&mut Thread) -> PyResult<R>,
    ) -> PyResult<Option<R>> {
        if !t.local::<BeingShown>().0.insert(self.id()) {
            return Ok(None);
        }
        let shown = show(t);
        t.local::<BeingShown>().0.remove(&self.id());
        shown.map(Some)
    }
}
