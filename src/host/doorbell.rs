//! Wakes an `asyncio` loop from any thread, without attaching to its interpreter.
//!
//! The loop watches one end of a socket pair. Invariant: under the lock of the list of tokens, that end has a byte to
//! read exactly when the list is not empty.

use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};

use parking_lot::Mutex;
use pyweft_modules::os::descriptors::{Descriptors, Held, Place};
use pyweft_objects::prelude::*;
use pyweft_system::{descriptor, socket};

use super::coroutine::AwaitedFuture;

/// Tells a loop which of its host futures need attention.
#[derive(Trace)]
#[class(name = "doorbell", module = "pyweft", finalizer, methods)]
pub(super) struct Doorbell {
    #[trace(skip)]
    reader: Held,
    #[trace(skip)]
    bell: Arc<Bell>,
    /// The host futures that have started and not been closed, by their tokens.
    pub futures: Ref<Dict>,
}

struct Bell {
    /// Not in the interpreter's table, so that neither Python code nor a shutdown can close it under a waker.
    writer: i32,
    _place: Option<Place>,
    rung: Mutex<Vec<u64>>,
}

impl Drop for Bell {
    fn drop(&mut self) {
        _ = descriptor::close(self.writer);
    }
}

struct Button {
    bell: Weak<Bell>,
    token: u64,
}

impl Wake for Button {
    fn wake(self: Arc<Self>) {
        let Some(bell) = self.bell.upgrade() else { return };
        let mut rung = bell.rung.lock();
        if rung.is_empty() {
            // This fails only if the loop has closed its end.
            _ = socket::send(bell.writer, &[0], socket::MSG_DONTWAIT, None);
        }
        rung.push(self.token);
    }
}

impl Doorbell {
    pub fn new(t: &mut Thread) -> PyResult<Doorbell> {
        let descriptors = Descriptors::of(t);
        let open = || -> pyweft_system::Result<_> {
            let (place, mut writer) = (descriptors.reserve()?, -1);
            let reader = descriptors.open(|| {
                let ends = socket::open_pair([socket::AF_UNIX, socket::SOCK_STREAM, 0])?;
                writer = ends[1];
                Ok(ends[0])
            })?;
            Ok((reader, Bell { writer, _place: place, rung: Mutex::default() }))
        };
        let (reader, bell) = open().map_err(|errno| exceptions::os_error(errno, &[], t))?;
        Ok(Doorbell { reader: Held::new(reader, t), bell: Arc::new(bell), futures: Dict::new() })
    }

    /// A waker that rings with `token`. It does not keep the descriptors open.
    pub fn waker(&self, token: u64) -> Waker {
        Arc::new(Button { bell: Arc::downgrade(&self.bell), token }).into()
    }
}

#[methods]
impl Doorbell {
    /// The descriptor that is readable while there are tokens.
    fn fileno(&self) -> i32 {
        self.reader.get()
    }

    /// The tokens that have rung and not been forgotten, oldest first.
    fn tokens(&self) -> PyResult<Vec<Value>> {
        let tokens = self.bell.rung.lock().clone();
        memory::collect(tokens.len(), tokens.into_iter().map(Value::from))
    }

    /// The loop has closed. If its cleanup was cut short, some tasks never got to close their futures.
    fn __del__(&self, t: &mut Thread) -> PyResult<()> {
        let futures: Vec<_> = self.futures.items().map(|(_, future)| future).collect();
        let closed = futures.iter().filter_map(Value::downcast::<AwaitedFuture>).map(|future| future.release(t));
        closed.fold(Ok(()), Result::and)
    }

    /// Forget the oldest tokens.
    fn forget(&self, count: usize) {
        let mut rung = self.bell.rung.lock();
        let count = count.min(rung.len());
        rung.drain(..count);
        if rung.is_empty() {
            _ = socket::receive(self.reader.resolved(), &mut Vec::with_capacity(1), 1, socket::MSG_DONTWAIT, None);
        }
    }
}
