//! The default `threading.excepthook`.

use pyweft_objects::prelude::*;
use pyweft_objects::struct_sequence;

struct_sequence! {
    /// What `threading.excepthook` is told of an exception that ended a thread.
    pub(super) struct ExceptHookArgs("_thread", "_ExceptHookArgs") { exc_type, exc_value, exc_traceback, thread }
}

pub(super) struct Reporting;

#[functions("_thread")]
impl Reporting {
    /// Print the thread's name and the traceback to standard error, unless the exception is `SystemExit`.
    fn _excepthook(args: &Value, t: &mut Thread) -> PyResult<()> {
        let fields = args.downcast::<Tuple>().filter(|_| args.is_a::<ExceptHookArgs>());
        let Some([class, exception, _, thread]) = fields.map(|fields| fields.items()) else {
            return Err(type_error("_thread.excepthook argument type must be ExceptHookArgs"));
        };
        if class.downcast::<Type>().is_some_and(|class| class.is_subclass_of(exceptions::SystemExit::class())) {
            return Ok(());
        }
        let mut file = t.import("sys")?.find_attr(name!("stderr"), t)?.and_then(Value::unless_none);
        if file.is_none() {
            file = thread.find_attr(name!("_stderr"), t)?.and_then(Value::unless_none);
        }
        let Some(file) = file else { return Ok(()) };

        let name = thread.find_attr(name!("name"), t)?.unwrap_or_else(|| t.attachment.state().id().into());
        let heading = Str::concatenate(&[b"Exception in thread ", name.str(t)?.as_bytes(), b":\n"])?;
        file.call_method(name!("write"), &[heading.into()], t)?;
        file.call_method(name!("flush"), &[], t)?;
        exceptions::display::print_exception(exception, Some(&file), t);
        file.call_method(name!("flush"), &[], t).map(drop)
    }
}
