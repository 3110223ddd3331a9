//! Writing rows.

use pyweft_objects::builtins::Complex;
use pyweft_objects::prelude::*;

use super::csv_error;
use super::dialect::{Dialect, Quoting, SPACE, is_newline};

/// Writes rows as CSV text.
#[derive(Trace)]
#[class(name = "writer", module = "_csv", methods)]
pub struct Writer {
    pub write: Value,
    pub dialect: Ref<Dialect>,
}

fn is_number(value: &Value, t: &mut Thread) -> bool {
    [name!("__index__"), name!("__int__"), name!("__float__")].into_iter().any(|method| value.has_special(method, t))
        || value.is_a::<Complex>()
}

impl Dialect {
    /// Whether an empty field can be written with quotes, and still read back as what it was.
    fn can_quote_empty(&self, field: &Value) -> bool {
        self.quoting != Quoting::None && !(field.is_none() && self.quoting.has_nulls())
    }

    fn write_field(&self, field: &Value, is_alone: bool, line: &mut TextBuf, t: &mut Thread) -> PyResult<()> {
        let mut is_quoted = match self.quoting {
            Quoting::All => true,
            Quoting::NonNumeric => !is_number(field, t),
            Quoting::Strings => field.is_a::<Str>(),
            Quoting::NotNull => !field.is_none(),
            Quoting::Minimal | Quoting::None => false,
        };
        let text = match field.downcast::<Str>() {
            Some(text) => text.clone(),
            None if field.is_none() => Str::empty(),
            None => field.str(t)?,
        };
        let is_lost_in_spaces = self.delimiter == SPACE && self.skips_space;
        if text.is_empty() && (is_lost_in_spaces || is_alone) {
            is_quoted = true;
            if !self.can_quote_empty(field) {
                return Err(csv_error(match is_lost_in_spaces {
                    true => "empty field must be quoted if delimiter is a space and skipinitialspace is true",
                    false => "single empty field record must be quoted",
                }));
            }
        }
        let mut escaped = TextBuf::new();
        for code in text.as_text().chars() {
            t.poll()?;
            let (is_quote, is_escape) = (self.quote == Some(code), self.escape == Some(code));
            if is_quote || is_escape || code == self.delimiter || is_newline(code) || self.is_in_terminator(code) {
                if self.quoting == Quoting::None || is_escape || is_quote && !self.doubles_quotes {
                    escaped.push_char(self.escape.ok_or_else(|| csv_error("need to escape, but no escapechar set"))?);
                } else {
                    is_quoted = true;
                    self.quote.filter(|_| is_quote).inspect(|quote| escaped.push_char(*quote));
                }
            }
            escaped.push_char(code);
        }
        let quote = self.quote.filter(|_| is_quoted).map_or_else(Str::empty, Str::from_char);
        [&quote, &escaped.finish()?, &quote].into_iter().for_each(|part| line.push(part));
        Ok(())
    }
}

#[methods]
impl Writer {
    /// Writes one row, and returns what the file's `write` does.
    fn writerow(&self, row: &Value, t: &mut Thread) -> PyResult<Value> {
        let fields = row.get_iter(t).catch::<exceptions::TypeError>()?;
        let fields =
            fields.ok_or_else(|| csv_error(format!("iterable expected, not {}", row.type_name())))?.to_vec(t)?;
        let mut line = TextBuf::new();
        for (index, field) in fields.iter().enumerate() {
            if index > 0 {
                line.push_char(self.dialect.delimiter);
            }
            t.poll()?;
            self.dialect.write_field(field, fields.len() == 1, &mut line, t)?;
        }
        line.push(&self.dialect.terminator);
        self.write.call1(line.finish()?.as_value(), t)
    }

    /// Writes each row of an iterable.
    fn writerows(&self, rows: &Value, t: &mut Thread) -> PyResult<()> {
        let mut rows = rows.iterate(t)?;
        while let Some(row) = rows.next(t)? {
            self.writerow(&row, t)?;
        }
        Ok(())
    }

    #[getter]
    fn dialect(&self) -> &Ref<Dialect> {
        &self.dialect
    }
}
