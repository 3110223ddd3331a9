//! Finds the ends of numbers and strings.

use super::tokens::{Fault, OpenString, Scan, Scanner, TokenKind, is_name_byte};
use crate::error::Warning;

const MAX_OPEN_STRINGS: usize = 149;
const MAX_OPEN_FIELDS: usize = 3;

impl OpenString {
    pub(super) fn letter(&self) -> char {
        if self.template { 't' } else { 'f' }
    }
}

impl Scanner<'_> {
    pub(super) fn number(&mut self) -> Scan {
        let start = self.at;
        let kind = match (self.peek(0), self.peek(1).to_ascii_lowercase()) {
            (b'0', b'x') => self.prefixed_digits(16, "hexadecimal")?,
            (b'0', b'o') => self.prefixed_digits(8, "octal")?,
            (b'0', b'b') => self.prefixed_digits(2, "binary")?,
            _ => self.decimal()?,
        };
        if !self.lenient && self.peek(0).is_ascii() && is_name_byte(self.peek(0)) {
            let rest = self.rest();
            let word = &rest[..rest.iter().take_while(|&&byte| is_name_byte(byte)).count()];
            let fault = self.bad_number(kind);
            // `1if x else y` is old but legal.
            if !matches!(word, b"and" | b"else" | b"for" | b"or" | b"not" | [b'i', b'f' | b'n' | b's', ..]) {
                return Err(fault);
            }
            let warning = Warning { message: fault.error.message.clone(), error: *fault.error };
            self.source.budget.note(warning.footprint());
            self.found.warnings.push(warning);
        }
        self.push(TokenKind::Number, start);
        Ok(())
    }

    fn bad_number(&self, kind: &str) -> Fault {
        self.fault_at(self.at - 1, format!("invalid {kind} literal"))
    }

    fn prefixed_digits(&mut self, radix: u32, kind: &'static str) -> Scan<&'static str> {
        self.at += 2;
        loop {
            self.at += usize::from(self.peek(0) == b'_');
            let start = self.at;
            self.skip_while(|byte| char::from(byte).is_digit(radix));
            if self.peek(0).is_ascii_digit() {
                let digit = char::from(self.peek(0));
                return Err(self.fault_at(self.at, format!("invalid digit '{digit}' in {kind} literal")));
            }
            if self.at == start {
                return Err(self.bad_number(kind));
            }
            if self.peek(0) != b'_' {
                return Ok(kind);
            }
        }
    }

    fn digits(&mut self) -> Scan {
        while self.peek(0).is_ascii_digit() {
            self.at += 1;
            if self.peek(0) == b'_' {
                self.at += 1;
                if !self.peek(0).is_ascii_digit() {
                    return Err(self.bad_number("decimal"));
                }
            }
        }
        Ok(())
    }

    fn decimal(&mut self) -> Scan<&'static str> {
        let start = self.at;
        self.digits()?;
        let whole = &self.source.text[start..self.at];
        if self.peek(0) == b'.' {
            self.at += 1;
            self.digits()?;
        }
        let signed = matches!(self.peek(1), b'+' | b'-');
        if matches!(self.peek(0), b'e' | b'E') && (signed || self.peek(1).is_ascii_digit()) {
            self.at += 1 + usize::from(signed);
            if !self.peek(0).is_ascii_digit() {
                return Err(self.bad_number("decimal"));
            }
            self.digits()?;
        }
        if matches!(self.peek(0), b'j' | b'J') {
            self.at += 1;
            return Ok("imaginary");
        }
        let zeros = whole.len() - whole.trim_start_matches(['0', '_']).len();
        if self.at == start + whole.len() && (1..whole.len()).contains(&zeros) && !self.lenient {
            let message =
                "leading zeros in decimal integer literals are not permitted; use an 0o prefix for octal integers";
            return Err(self.fault(start, start + zeros, message));
        }
        Ok("decimal")
    }

    pub(super) fn is_string_prefix(&self, start: usize) -> Scan<bool> {
        let prefix = self.source.text[start..self.at].to_ascii_lowercase();
        if !prefix.chars().all(|letter| "bfrtu".contains(letter) && prefix.matches(letter).count() == 1) {
            return Ok(false);
        }
        let clashes = [('u', 'b'), ('u', 'r'), ('u', 'f'), ('u', 't'), ('b', 'f'), ('b', 't'), ('f', 't')];
        match clashes.into_iter().find(|&(one, other)| prefix.contains(one) && prefix.contains(other)) {
            Some((one, other)) => {
                Err(self.fault(start, self.at, format!("'{one}' and '{other}' prefixes are incompatible")))
            }
            None => Ok(true),
        }
    }

    /// Reads from the opening quote on. The prefix is at `start`.
    pub(super) fn string(&mut self, start: usize) -> Scan {
        let prefix = &self.source.text[start..self.at];
        let quote = ["'''", "\"\"\"", "'"].into_iter().find(|quote| self.rest().starts_with(quote.as_bytes()));
        let quote = quote.unwrap_or("\"");
        self.at += quote.len();
        if prefix.contains(['f', 'F', 't', 'T']) {
            if self.strings.len() >= MAX_OPEN_STRINGS {
                return Err(self.fault_at(self.at - 1, "too many nested f-strings or t-strings"));
            }
            let (raw, template) = (prefix.contains(['r', 'R']), prefix.contains(['t', 'T']));
            let brackets = self.brackets.len();
            self.strings.push(OpenString { start, quote, raw, template, brackets, fields: 0, in_text: true });
            self.push(TokenKind::StringStart(template), start);
            return Ok(());
        }
        let mut hint = "";
        loop {
            self.skip_while(|byte| !matches!(byte, b'\\' | b'\n' | b'"' | b'\''));
            match self.rest() {
                rest if rest.starts_with(quote.as_bytes()) => break,
                rest if rest.is_empty() || rest[0] == b'\n' && quote.len() == 1 => {
                    return Err(match self.strings.last().filter(|open| open.quote == quote) {
                        Some(open) => self.fault_at(start, format!("{}-string: expecting '}}'", open.letter())),
                        None => self.unterminated(start, quote, "string", hint),
                    });
                }
                [b'\\', b'\r', b'\n', ..] => self.at += 3,
                [b'\\', escaped, ..] => {
                    if quote.as_bytes() == [*escaped] {
                        hint = "; perhaps you escaped the end quote?";
                    }
                    self.at += 2;
                }
                _ => self.at += 1,
            }
        }
        self.at += quote.len();
        self.push(TokenKind::String, start);
        Ok(())
    }

    fn unterminated(&self, start: usize, quote: &str, what: &str, hint: &str) -> Fault {
        let line = self.source.line_of(self.at.min(self.source.text.len() - 1));
        let triple = if quote.len() == 3 { "triple-quoted " } else { "" };
        let message = format!("unterminated {triple}{what} literal (detected at line {line}){hint}");
        Fault { at_end: self.rest().is_empty(), ..self.fault_at(start, message) }
    }

    /// Reads the text of the innermost open string, up to a replacement field or the end.
    pub(super) fn string_text(&mut self) -> Scan {
        let index = self.strings.len() - 1;
        let open = &self.strings[index];
        let (quote, raw, template, letter, in_spec) =
            (open.quote, open.raw, open.template, open.letter(), open.fields > 0);
        let start = self.at;
        loop {
            match self.rest() {
                [b'\n', ..] if quote.len() == 1 && in_spec => {
                    let rule = "newlines are not allowed in format specifiers for single quoted";
                    return Err(self.fault_at(self.at, format!("{letter}-string: {rule} {letter}-strings")));
                }
                rest if rest.is_empty() || rest[0] == b'\n' && quote.len() == 1 => {
                    return Err(self.unterminated(self.strings[index].start, quote, &format!("{letter}-string"), ""));
                }
                [b'{', b'{', ..] | [b'}', b'}', ..] if !in_spec => {
                    self.at += 1;
                    self.push(TokenKind::StringMiddle(template), start);
                    self.at += 1;
                    return Ok(());
                }
                [b'{' | b'}', ..] => break,
                rest if rest.starts_with(quote.as_bytes()) => break,
                [b'\\', b'N', b'{', ..] if !raw => {
                    self.at += 3;
                    self.skip_while(|byte| !matches!(byte, b'{' | b'}' | b'\n' | b'"' | b'\''));
                    if self.peek(0) == b'}' {
                        self.at += 1;
                        self.push(TokenKind::StringMiddle(template), start);
                        return Ok(());
                    }
                }
                [b'\\', b'\r', b'\n', ..] => self.at += 3,
                [b'\\', escaped, ..] if !matches!(escaped, b'{' | b'}') => self.at += 2,
                _ => self.at += 1,
            }
        }
        if self.at > start || in_spec && self.peek(0) == b'}' {
            self.push(TokenKind::StringMiddle(template), start);
        }
        let start = self.at;
        match self.peek(0) {
            b'{' if self.strings[index].fields >= MAX_OPEN_FIELDS => {
                return Err(self.fault_at(start - 1, format!("{letter}-string: expressions nested too deeply")));
            }
            b'{' => {
                self.open_bracket(start)?;
                self.at += 1;
                self.push(TokenKind::Operator, start);
                self.strings[index].fields += 1;
            }
            b'}' if in_spec => {}
            b'}' => return Err(self.fault_at(start, format!("{letter}-string: single '}}' is not allowed"))),
            _ if in_spec => {
                return Err(self.fault(
                    start,
                    start + quote.len(),
                    format!("{letter}-string: expecting '}}', or format specs"),
                ));
            }
            _ => {
                self.at += quote.len();
                self.push(TokenKind::StringEnd(template), start);
                self.strings.pop();
                return Ok(());
            }
        }
        self.strings[index].in_text = false;
        Ok(())
    }
}
