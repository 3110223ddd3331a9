//! `format!` for messages, into which a program can put text of any length.

use std::fmt::{self, Write};

use pyweft_system::memory as system;

use crate::memory;

/// Takes the place of the standard macro, which aborts the process if memory runs out.
///
/// This one cuts the text short, and has the operation that wanted it raise `MemoryError`: see [`memory::fail_later`].
#[macro_export]
macro_rules! format {
    ($($arguments:tt)*) => {
        $crate::support::format_message(::std::format_args!($($arguments)*))
    };
}

struct Message {
    text: String,
    is_cut: bool,
}

impl Write for Message {
    fn write_str(&mut self, part: &str) -> fmt::Result {
        // The little extra keeps the words that follow a long part from doubling the buffer.
        let wanted = if part.len() > memory::SMALL { part.len() + 256 } else { part.len() };
        let is_long = self.text.len() + part.len() > memory::SMALL;
        self.is_cut =
            self.is_cut || (is_long && system::attempt(wanted, || self.text.try_reserve(wanted).ok()).is_none());
        if !self.is_cut {
            self.text.push_str(part);
        }
        Ok(())
    }
}

pub fn format_message(arguments: fmt::Arguments<'_>) -> String {
    let mut message = Message { text: String::with_capacity(56), is_cut: false };
    message.write_fmt(arguments).expect("formatting fails only if the writer does");
    if message.is_cut {
        memory::fail_later();
    }
    message.text
}
