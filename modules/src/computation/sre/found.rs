//! `re.Match`.

use pyweft_objects::exceptions::OverflowError;
use pyweft_objects::generic_class;
use pyweft_objects::prelude::*;

use super::matcher::Captures;
use super::pattern::{Pattern, push_short_repr};
use super::subject::{Search, Subject};
use super::substitution::Template;

/// Where a regular expression matched, and where its groups did.
#[derive(Trace)]
#[class(name = "Match", module = "re", methods = [methods, generic])]
pub struct Match {
    pattern: Ref<Pattern>,
    string: Value,
    /// The part of the string that was searched, in bytes.
    searched: (usize, usize),
    #[trace(skip, clone)]
    captures: Captures,
}

generic_class!(Match);

impl Match {
    pub fn new(search: &Search, captures: Captures) -> Ref<Match> {
        let (pattern, string) = (search.pattern.clone(), search.string.clone());
        Ref::new(Match { pattern, string, searched: (search.start, search.end), captures })
    }

    /// The number of a group that is given by number or by name.
    fn number(&self, group: Option<&Value>, t: &mut Thread) -> PyResult<usize> {
        let number = match group {
            None => 0,
            Some(group) if group.is_int() || group.has_special(name!("__index__"), t) => group.to_clamped_isize(t)?,
            Some(_) if self.pattern.group_numbers.is_empty() => -1,
            Some(name) => match self.pattern.group_numbers.get(name, t)? {
                Some(number) => number.to_isize::<OverflowError>(t)?,
                None => -1,
            },
        };
        Some(number as usize).filter(|number| *number <= self.pattern.group_count).ok_or_else(no_such_group)
    }

    fn text_of(&self, number: usize, default: &Value, t: &mut Thread) -> PyResult<Value> {
        match self.captures.span(number) {
            Some(span) => Subject::of(&self.string, t)?.part(span, t),
            None => Ok(default.clone()),
        }
    }

    fn index_of(&self, offset: usize) -> isize {
        self.string.downcast::<Str>().map_or(offset, |text| text.char_index(offset)) as isize
    }

    fn span_of(&self, number: usize) -> (isize, isize) {
        self.captures.span(number).map_or((-1, -1), |span| (self.index_of(span.start), self.index_of(span.end)))
    }
}

pub fn no_such_group() -> Raised {
    index_error("no such group")
}

#[methods]
impl Match {
    /// The text of the whole match or of one group, or a tuple of that of several.
    fn group(&self, #[rest] groups: &[Value], t: &mut Thread) -> PyResult<Value> {
        if groups.len() < 2 {
            return self.text_of(self.number(groups.first(), t)?, Value::none(), t);
        }
        let texts = memory::try_collect(groups.iter().map(|group| self.__getitem__(group, t)))?;
        Tuple::new(texts).map(Value::from)
    }

    fn __getitem__(&self, key: &Value, t: &mut Thread) -> PyResult<Value> {
        self.text_of(self.number(Some(key), t)?, Value::none(), t)
    }

    /// The text of every group, with `default` for those that took no part.
    fn groups(
        &self,
        #[named]
        #[default(Value::none())]
        default: &Value,
        t: &mut Thread,
    ) -> PyResult<Ref<Tuple>> {
        let texts = (1..=self.pattern.group_count).map(|number| self.text_of(number, default, t));
        Tuple::new(texts.collect::<PyResult<Vec<_>>>()?)
    }

    /// The text of every named group, with `default` for those that took no part.
    fn groupdict(
        &self,
        #[named]
        #[default(Value::none())]
        default: &Value,
        t: &mut Thread,
    ) -> PyResult<Ref<Dict>> {
        let texts = Dict::new();
        for (name, number) in self.pattern.group_numbers.items() {
            let text = self.text_of(self.number(Some(&number), t)?, default, t)?;
            texts.insert(name, text, t)?;
        }
        Ok(texts)
    }

    /// Where the match or a group starts, or -1.
    fn start(&self, group: Option<&Value>, t: &mut Thread) -> PyResult<isize> {
        Ok(self.span_of(self.number(group, t)?).0)
    }

    /// Where the match or a group ends, or -1.
    fn end(&self, group: Option<&Value>, t: &mut Thread) -> PyResult<isize> {
        Ok(self.span_of(self.number(group, t)?).1)
    }

    /// Where the match or a group starts and ends.
    fn span(&self, group: Option<&Value>, t: &mut Thread) -> PyResult<(isize, isize)> {
        Ok(self.span_of(self.number(group, t)?))
    }

    /// What `sub` would put in place of this match.
    fn expand(&self, #[named] template: &Value, t: &mut Thread) -> PyResult<Value> {
        let template = Template::parse(&self.pattern, template, t)?;
        let (subject, mut output) = (Subject::of(&self.string, t)?, Vec::new());
        template.expand(&subject, &self.captures, &mut output, t)?;
        subject.alike(&output)
    }

    /// The string that was searched.
    #[getter]
    fn string(&self) -> &Value {
        &self.string
    }

    /// The pattern that matched.
    #[getter]
    fn re(&self) -> &Ref<Pattern> {
        &self.pattern
    }

    /// Where the search began.
    #[getter]
    fn pos(&self) -> isize {
        self.index_of(self.searched.0)
    }

    /// Where the search had to stop.
    #[getter]
    fn endpos(&self) -> isize {
        self.index_of(self.searched.1)
    }

    /// The number of the group that was closed last.
    #[getter]
    fn lastindex(&self) -> Option<usize> {
        self.captures.last_group()
    }

    /// The name of the group that was closed last.
    #[getter]
    fn lastgroup(&self) -> Option<&Value> {
        self.pattern.group_names.items().get(self.captures.last_group()?)
    }

    /// The spans of the match and of every group.
    #[getter]
    fn regs(&self) -> PyResult<Ref<Tuple>> {
        Tuple::new((0..self.pattern.group_count + 1).map(|number| self.span_of(number).into()))
    }

    fn __repr__(&self, t: &mut Thread) -> PyResult<TextBuf> {
        let (mut text, (start, end)) = (TextBuf::new(), self.span_of(0));
        write!(text, "<re.Match object; span=({start}, {end}), match=");
        push_short_repr(&mut text, &self.text_of(0, Value::none(), t)?, 50, t)?;
        text.push(">");
        Ok(text)
    }

    fn __copy__(this: &Value) -> &Value {
        this
    }

    fn __deepcopy__(this: &Value, _memo: &Value) -> Value {
        this.clone()
    }
}
