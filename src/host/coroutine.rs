//! Host futures that Python awaits. `await_host` in the library's `_pyweft_async.py` is the coroutine that drives one.

use pyweft_modules::interpreter::supervision::HostCall;
use pyweft_objects::memory::Charge;
use pyweft_objects::prelude::*;

use super::body::Unstarted;
use super::doorbell::Doorbell;
use super::function::{as_host_function, result_to_value};
use super::held::Held;
use super::{Callable, drop_detached};
use crate::call::Pending;

/// Makes the coroutine for one call of `callable`. The future starts when the coroutine does.
pub(super) fn new_coroutine(
    future: Unstarted,
    callable: &Callable,
    receiver: Option<&Value>,
    t: &mut Thread,
) -> PyResult<Value> {
    let _charge = Charge::of(size_of_val(&*future));
    let stage = Held::new(Stage::Unstarted(future), t)?;
    let future = Value::new(AwaitedFuture { stage, receiver: receiver.cloned(), table: Slot::empty(), _charge });
    let coroutine = HostCall::import_uncharged("_pyweft_async", "await_host", t)?.call1(&future, t)?;
    coroutine.set_attr(name!("__name__"), callable.declaration.name.as_str(), t)?;
    coroutine.set_attr(name!("__qualname__"), callable.qualified_name.as_str(), t)?;
    Ok(coroutine)
}

/// The future of one call of a coroutine function of the host's.
#[derive(Trace)]
#[class(name = "host_future", module = "pyweft", finalizer, methods)]
pub(super) struct AwaitedFuture {
    /// Empty while a method is using it, and once it is closed.
    #[trace(skip)]
    stage: Held<Stage>,
    receiver: Option<Value>,
    /// The doorbell's table of futures, once this is in it.
    table: Slot,
    #[trace(skip)]
    _charge: Charge,
}

enum Stage {
    Unstarted(Unstarted),
    Started(Pending),
}

impl AwaitedFuture {
    fn take_if(&self, is_wanted: fn(&mut Stage) -> bool) -> Option<Stage> {
        self.stage.value.lock().take_if(is_wanted)
    }

    pub fn release(&self, t: &mut Thread) -> PyResult<()> {
        self.stage.release(t)
    }
}

#[methods]
impl AwaitedFuture {
    #[static_method]
    fn new_doorbell(t: &mut Thread) -> PyResult<Value> {
        Doorbell::new(t).map(Value::new)
    }

    /// Give the future to whoever polls it. From now on, the doorbell rings with its `id` when it needs attention.
    fn start(this: &Ref<Self>, doorbell: &Doorbell, t: &mut Thread) -> PyResult<()> {
        let token = this.as_value().id();
        this.table.set(&doorbell.futures, t);
        doorbell.futures.insert(token, this, t)?;
        let Some(Stage::Unstarted(future)) = this.take_if(|stage| matches!(stage, Stage::Unstarted(_))) else {
            return Err(runtime_error("the host's future has already started"));
        };
        let pending = Pending::start(future, Some(doorbell.waker(token as u64)), t)?;
        *this.stage.value.lock() = Some(Stage::Started(pending));
        Ok(())
    }

    /// Do what the future needs of this thread. Gives a tuple of its result, or `None` if it is not ready.
    fn advance(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        let Some(Stage::Started(mut pending)) = self.take_if(|stage| matches!(stage, Stage::Started(_))) else {
            return Err(runtime_error("the host's future is not waiting"));
        };
        let Some(outcome) = as_host_function(t, |t| Ok(pending.advance(t)))? else {
            *self.stage.value.lock() = Some(Stage::Started(pending));
            return Ok(None);
        };
        _ = drop_detached(pending, t);
        result_to_value(outcome, self.receiver.as_ref(), t).map(|result| Some(Tuple::of([result]).into()))
    }

    /// Drop the future.
    fn close(this: &Ref<Self>, t: &mut Thread) -> PyResult<()> {
        if let Some(table) = this.table.get_as::<Dict>() {
            table.remove(&this.as_value().id().into(), t)?;
        }
        this.release(t)
    }

    fn __del__(&self, t: &mut Thread) -> PyResult<()> {
        self.release(t)
    }
}
