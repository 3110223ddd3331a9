//! `raise`, `except` and `except*`.

use pyweft_compiler::bytecode::Reg;
use pyweft_objects::exceptions::{BaseExceptionGroup, groups};
use pyweft_objects::prelude::*;

use super::malformed;
use crate::frame::Frame;

pub(super) fn raise(exception: &Value, cause: Option<Value>, t: &mut Thread) -> Raised {
    let make = || {
        let exception = Raised::instance_for(exception, t)?
            .ok_or_else(|| type_error("exceptions must derive from BaseException"))?;
        match cause.map(Value::unless_none) {
            None => {}
            Some(None) => exception.set_cause(None, t),
            Some(Some(cause)) => {
                let cause = Raised::instance_for(&cause, t)?
                    .ok_or_else(|| type_error("exception causes must derive from BaseException"))?;
                exception.set_cause(Some(cause.into()), t);
            }
        }
        Ok(exception)
    };
    make().map_or_else(|failure| failure, Raised::from_exception)
}

pub(super) fn resumed(exception: Value) -> PyResult<Raised> {
    exception.into_ref().map(Raised::resume).map_err(|_| malformed())
}

/// Every class that the clause names must be an exception class.
pub(super) fn catches(classes: &Value, exception: &Value) -> PyResult<bool> {
    let classes = classes.downcast::<Tuple>().map_or(std::slice::from_ref(classes), |tuple| tuple.items());
    classes.iter().try_fold(false, |found, class| {
        let class = class.downcast::<Type>().filter(|class| class.payload_class().is(BaseException::class()));
        let class = class
            .ok_or_else(|| type_error("catching classes that do not inherit from BaseException is not allowed"))?;
        Ok(found || exception.class().is_subclass_of(class))
    })
}

#[inline(never)]
pub(super) fn split_group(frame: &Frame, matched: Reg, rest: Reg, classes: &Value, t: &mut Thread) -> PyResult<()> {
    let whole = frame.keep(rest)?;
    let (caught, left) = groups::split_for_except_star(&whole, classes, t)?;
    if let Some(group) = caught.downcast::<BaseException>() {
        if !whole.is_a::<BaseExceptionGroup>() {
            crate::machine::add_traceback(group, frame, t);
        }
        t.replace_handled(Some(group.clone()));
    }
    frame.register(matched).set(caught);
    frame.register(rest).set(left);
    Ok(())
}
