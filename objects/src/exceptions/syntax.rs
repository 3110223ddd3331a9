//! `SyntaxError`.

use super::classes::SyntaxError;
use super::members::{fill, member_attributes};
use crate::prelude::*;

const MESSAGE: usize = 0;
const FILE_NAME: usize = 1;
const LINE: usize = 2;

member_attributes!(SyntaxError {
    msg, set_msg = MESSAGE;
    filename, set_filename = FILE_NAME;
    lineno, set_lineno = LINE;
    offset, set_offset = 3;
    text, set_text = 4;
    end_lineno, set_end_lineno = 5;
    end_offset, set_end_offset = 6;
    _metadata, set__metadata = 7;
    print_file_and_line, set_print_file_and_line = 8;
});

#[methods]
impl SyntaxError {
    fn __init__(this: &Ref<BaseException>, args: Args<'_>, t: &mut Thread) -> PyResult<()> {
        BaseException::__init__(this, args, t)?;
        let (this, args) = (this.as_value(), args.positional());
        fill(this, MESSAGE, args.first().cloned().map(Some), t);
        let [_, details] = args else { return Ok(()) };
        let details = details.to_tuple(t)?;
        match details.items().len() {
            count @ ..=3 => Err(type_error(format!("function takes at least 4 arguments ({count} given)"))),
            count @ 8.. => Err(type_error(format!("function takes at most 7 arguments ({count} given)"))),
            5 => Err(type_error("end_offset must be provided when end_lineno is provided")),
            _ => {
                fill(this, FILE_NAME, (0..7).map(|index| details.items().get(index).cloned()), t);
                Ok(())
            }
        }
    }

    fn __str__(this: &Value, t: &mut Thread) -> PyResult<Ref<Str>> {
        let path = this.member(FILE_NAME).and_then(|path| path.into_ref::<Str>().ok());
        let file_name = path.as_ref().and_then(|path| path.as_bytes().rsplit(|&byte| byte == b'/').next());
        let line = this.member(LINE).filter(Value::is_exactly::<Int>).map(|line| line.as_i64().unwrap_or(-1));
        let message = Value::from(this.member(MESSAGE)).str(t)?;
        let mut text = TextBuf::new();
        text.push(&message);
        match (file_name, line) {
            (None, None) => return Ok(message),
            (None, Some(line)) => write!(text, " (line {line}"),
            (Some(file_name), line) => {
                text.push(" (");
                text.push(Text::from_encoded(file_name));
                line.into_iter().for_each(|line| write!(text, ", line {line}"));
            }
        }
        text.push(")");
        text.finish()
    }
}
