//! `select.epoll`. A wait is for its own descriptor to become readable, since that has a finer timeout.

use pyweft_objects::prelude::*;
use pyweft_system::epoll::{self, CLOSE_ON_EXEC, DEFAULT_EVENTS};
use pyweft_system::poll::POLLIN;

use crate::os::descriptors::{Descriptors, Held};
use crate::os::posix::{HasDescriptor, raising, system_call};
use crate::support::Seconds;

/// How many events one call gives, unless it is told.
const BATCH: usize = 1023;

/// Watches the descriptors that have been registered with it, at a cost that does not grow with their number.
#[derive(Trace)]
#[class(name = "epoll", module = "select", methods)]
pub struct Epoll(#[trace(skip, copy = Held::copy)] Held);

impl Epoll {
    /// As `fileno`, for a system call.
    fn resolved(&self) -> PyResult<i32> {
        self.fileno().map(|_| self.0.resolved())
    }
}

#[methods]
impl Epoll {
    fn __new__(
        _class: &Ref<Type>,
        #[named]
        #[default(-1)]
        sizehint: i32,
        #[default(0)] flags: i32,
        t: &mut Thread,
    ) -> PyResult<Ref<Epoll>> {
        if sizehint != -1 && sizehint <= 0 {
            return Err(value_error("negative sizehint"));
        }
        if flags != 0 && flags != CLOSE_ON_EXEC {
            return Err(Raised::new::<exceptions::OSError>("invalid flags"));
        }
        let descriptors = Descriptors::of(t);
        Ok(Ref::new(Epoll(Held::new(system_call(&[], t, || descriptors.open(epoll::create))?, t))))
    }

    /// Take over an epoll descriptor.
    #[class_method]
    fn fromfd(_class: &Ref<Type>, fd: i32, t: &mut Thread) -> PyResult<Ref<Epoll>> {
        raising(Descriptors::of(t).check_owned(fd), t)?;
        Ok(Ref::new(Epoll(Held::new(fd, t))))
    }

    fn fileno(&self) -> PyResult<i32> {
        Some(self.0.get())
            .filter(|number| *number >= 0)
            .ok_or_else(|| value_error("I/O operation on closed epoll object"))
    }

    fn register(
        &self,
        #[named] fd: HasDescriptor,
        #[default(DEFAULT_EVENTS)] eventmask: u32,
        t: &mut Thread,
    ) -> PyResult<()> {
        let this = self.resolved()?;
        system_call(&[], t, || epoll::add(this, fd.0.0, eventmask))
    }

    fn modify(&self, #[named] fd: HasDescriptor, eventmask: u32, t: &mut Thread) -> PyResult<()> {
        let this = self.resolved()?;
        system_call(&[], t, || epoll::modify(this, fd.0.0, eventmask))
    }

    fn unregister(&self, #[named] fd: HasDescriptor, t: &mut Thread) -> PyResult<()> {
        let this = self.resolved()?;
        system_call(&[], t, || epoll::delete(this, fd.0.0))
    }

    /// Wait at most `timeout` seconds, and give a pair of descriptor and events for each that is ready.
    fn poll(
        &self,
        #[named] timeout: Nullable<Seconds>,
        #[default(-1)] maxevents: i32,
        t: &mut Thread,
    ) -> PyResult<Vec<Value>> {
        let (this, deadline) = (self.resolved()?, timeout.0.and_then(Seconds::deadline));
        let limit = match maxevents {
            -1 => BATCH,
            ..=0 => return Err(value_error(format!("maxevents must be greater than 0, got {maxevents}"))),
            _ => maxevents as usize,
        };
        loop {
            let events = raising(epoll::take(this, limit), t)?;
            if events.len() > 0 || !t.wait_for_descriptor(this, POLLIN, deadline)? {
                return Ok(events.map(Value::from).collect());
            }
        }
    }

    fn close(&self, t: &mut Thread) -> PyResult<()> {
        raising(self.0.close(), t)
    }

    #[getter]
    fn closed(&self) -> bool {
        self.0.get() < 0
    }

    fn __enter__(this: &Ref<Self>) -> PyResult<Ref<Epoll>> {
        this.fileno().map(|_| this.clone())
    }

    fn __exit__(&self, #[rest] _exception: &[Value], t: &mut Thread) -> PyResult<()> {
        self.close(t)
    }
}
