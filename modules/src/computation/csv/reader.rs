//! Reading rows.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::prelude::*;

use super::dialect::{Dialect, Quoting, SPACE, is_newline};
use super::{Settings, csv_error};

/// An iterator over the rows of CSV text.
#[derive(Trace)]
#[class(name = "reader", module = "_csv", methods = [methods, iterator])]
pub struct Reader {
    lines: Value,
    dialect: Ref<Dialect>,
    lines_read: AtomicUsize,
}

impl Reader {
    pub fn new(lines: Value, dialect: Ref<Dialect>) -> Reader {
        Reader { lines, dialect, lines_read: 0.into() }
    }
}

/// The address of the reader that last finished a row on this thread.
#[derive(Default)]
struct LastFinished(usize);

pyweft_objects::iterator_class!(Reader);

#[methods]
impl Reader {
    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        let limit = t.state::<Settings>().field_limit.load(Relaxed);
        let (dialect, fields, field) = (&*self.dialect, List::empty(), TextBuf::new());
        let mut row = Row { dialect, limit, state: State::BetweenRows, fields, field, field_len: 0, is_quoted: false };
        let address = std::ptr::from_ref(self).addr();
        t.local::<LastFinished>().0 = 0;
        while let Some(line) = self.lines.next_item(t)? {
            if t.local::<LastFinished>().0 == address {
                return Err(csv_error("iterator has already advanced the reader"));
            }
            let wrong = |line: Value| {
                let class = line.type_name();
                csv_error(format!(
                    "iterator should return strings, not {class} (the file should be opened in text mode)"
                ))
            };
            let line = line.into_ref::<Str>().map_err(wrong)?;
            self.lines_read.fetch_add(1, Relaxed);
            for code in line.as_text().chars().map(Some).chain([None]) {
                t.poll()?;
                row.state = row.step(code, t)?;
            }
            if row.state == State::BetweenRows {
                t.local::<LastFinished>().0 = address;
                return Ok(Some(row.fields.into()));
            }
        }
        match row.state {
            state if row.field_len == 0 && state != State::Quoted => Ok(None),
            _ if dialect.is_strict => Err(csv_error("unexpected end of data")),
            state => row.end_field(state, t).map(|_| Some(row.fields.into())),
        }
    }

    #[getter]
    fn dialect(&self) -> &Ref<Dialect> {
        &self.dialect
    }

    /// How many lines have been read.
    #[getter]
    fn line_num(&self) -> usize {
        self.lines_read.load(Relaxed)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    BetweenRows,
    BeforeField,
    Plain,
    Escaped,
    AfterEscapedNewline,
    Quoted,
    EscapedInQuotes,
    /// After a quote that either closes the field or is the first of two.
    AfterQuote,
    InLineEnding,
}

struct Row<'a> {
    dialect: &'a Dialect,
    limit: isize,
    state: State,
    fields: Ref<List>,
    field: TextBuf,
    field_len: isize,
    is_quoted: bool,
}

impl Row<'_> {
    #[inline]
    fn add(&mut self, code: u32, next: State) -> PyResult<State> {
        if self.field_len >= self.limit {
            return Err(csv_error(format!("field larger than field limit ({})", self.limit)));
        }
        self.field.push_char(code);
        self.field_len += 1;
        Ok(next)
    }

    fn end_field(&mut self, next: State, t: &mut Thread) -> PyResult<State> {
        let text: Value = self.field.finish()?.into();
        let value = match self.dialect.quoting {
            _ if self.is_quoted => text,
            quoting if self.field_len == 0 => {
                if quoting.has_nulls() {
                    Value::NONE
                } else {
                    text
                }
            }
            Quoting::NonNumeric | Quoting::Strings => Float::class().as_value().call1(&text, t)?,
            _ => text,
        };
        self.field.truncate(0);
        (self.field_len, self.is_quoted) = (0, false);
        self.fields.push(value, t).map(|()| next)
    }

    /// The state after a character, or after the end of a line.
    #[inline]
    fn step(&mut self, code: Option<u32>, t: &mut Thread) -> PyResult<State> {
        use State::*;
        let dialect = self.dialect;
        let Some(code) = code else {
            return match self.state {
                BetweenRows | InLineEnding => Ok(BetweenRows),
                BeforeField | Plain | AfterQuote => self.end_field(BetweenRows, t),
                Escaped => self.add('\n'.into(), Plain),
                EscapedInQuotes => self.add('\n'.into(), Quoted),
                AfterEscapedNewline | Quoted => Ok(self.state),
            };
        };
        let is_quote = dialect.quote == Some(code) && dialect.quoting != Quoting::None;
        let is_escape = dialect.escape == Some(code);
        match self.state {
            BetweenRows | InLineEnding if is_newline(code) => Ok(InLineEnding),
            InLineEnding => Err(csv_error(
                "new-line character seen in unquoted field - do you need to open the file with newline=''?",
            )),
            Escaped => self.add(code, if is_newline(code) { AfterEscapedNewline } else { Plain }),
            Quoted if is_escape => Ok(EscapedInQuotes),
            Quoted if is_quote => Ok(if dialect.doubles_quotes { AfterQuote } else { Plain }),
            Quoted | EscapedInQuotes => self.add(code, Quoted),
            AfterQuote if is_quote => self.add(code, Quoted),
            BetweenRows | BeforeField if is_quote => {
                self.is_quoted = true;
                Ok(Quoted)
            }
            BetweenRows | BeforeField if code == SPACE && dialect.skips_space => Ok(BeforeField),
            _ if is_newline(code) => self.end_field(InLineEnding, t),
            _ if code == dialect.delimiter => self.end_field(BeforeField, t),
            AfterQuote if dialect.is_strict => {
                let (delimiter, quote) =
                    (Str::from_char(dialect.delimiter), Str::from_char(dialect.quote.unwrap_or_default()));
                Err(csv_error(format!("'{delimiter}' expected after '{quote}'")))
            }
            AfterQuote => self.add(code, Plain),
            _ if is_escape => Ok(Escaped),
            AfterEscapedNewline => self.add(code, AfterEscapedNewline),
            BetweenRows | BeforeField | Plain => self.add(code, Plain),
        }
    }
}
