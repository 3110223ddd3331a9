//! `select.epoll`. It never waits in the system: a wait is for its own descriptor to become readable.

use std::os::fd::IntoRawFd;

use pyweft_objects::exceptions::os_error;
use pyweft_objects::prelude::*;
use rustix::buffer::spare_capacity;
use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, Event, EventData, EventFlags};

use crate::io::descriptor::Held;
use crate::posix::{Descriptor, HasDescriptor, system_call};
use crate::threads::Seconds;

/// How many events one call gives, unless it is told.
const BATCH: usize = libc::FD_SETSIZE - 1;

const ANY_NEWS: u32 = (libc::EPOLLIN | libc::EPOLLPRI | libc::EPOLLOUT) as u32;

/// Watches the descriptors that have been registered with it, at a cost that does not grow with their number.
#[derive(Trace)]
#[class(name = "epoll", module = "select", methods)]
pub struct Epoll(#[trace(skip)] Held);

impl Epoll {
    fn descriptor(&self) -> PyResult<Descriptor> {
        self.fileno().map(Descriptor)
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
        if flags != 0 && flags != libc::EPOLL_CLOEXEC {
            return Err(Raised::new::<exceptions::OSError>("invalid flags"));
        }
        let created = system_call(&[], t, || epoll::create(CreateFlags::CLOEXEC))?;
        Ok(Ref::new(Epoll(Held::new(created.into_raw_fd()))))
    }

    /// Take over an epoll descriptor.
    #[class_method]
    fn fromfd(_class: &Ref<Type>, fd: i32) -> Ref<Epoll> {
        Ref::new(Epoll(Held::new(fd)))
    }

    fn fileno(&self) -> PyResult<i32> {
        Some(self.0.get())
            .filter(|number| *number >= 0)
            .ok_or_else(|| value_error("I/O operation on closed epoll object"))
    }

    fn register(
        &self,
        #[named] fd: HasDescriptor,
        #[default(ANY_NEWS)] eventmask: u32,
        t: &mut Thread,
    ) -> PyResult<()> {
        let (this, events) = (self.descriptor()?, EventFlags::from_bits_retain(eventmask));
        system_call(&[], t, || epoll::add(this, fd.0, EventData::new_u64(fd.0.0 as u64), events))
    }

    fn modify(&self, #[named] fd: HasDescriptor, eventmask: u32, t: &mut Thread) -> PyResult<()> {
        let (this, events) = (self.descriptor()?, EventFlags::from_bits_retain(eventmask));
        system_call(&[], t, || epoll::modify(this, fd.0, EventData::new_u64(fd.0.0 as u64), events))
    }

    fn unregister(&self, #[named] fd: HasDescriptor, t: &mut Thread) -> PyResult<()> {
        let this = self.descriptor()?;
        system_call(&[], t, || epoll::delete(this, fd.0))
    }

    /// Wait at most `timeout` seconds, and give a pair of descriptor and events for each that is ready.
    fn poll(
        &self,
        #[named] timeout: Nullable<Seconds>,
        #[default(-1)] maxevents: i32,
        t: &mut Thread,
    ) -> PyResult<Vec<Value>> {
        let (this, deadline) = (self.descriptor()?, timeout.0.and_then(Seconds::deadline));
        let mut events: Vec<Event> = memory::with_capacity(match maxevents {
            -1 => BATCH,
            ..=0 => return Err(value_error(format!("maxevents must be greater than 0, got {maxevents}"))),
            _ => maxevents as usize,
        })?;
        loop {
            let taken = epoll::wait(this, spare_capacity(&mut events), Some(&Timespec::default()));
            if taken.map_err(|error| os_error(error, &[], t))? > 0 || !t.wait_readable(this.0, deadline)? {
                return Ok(events.iter().map(|&Event { data, flags, .. }| (data.u64(), flags.bits()).into()).collect());
            }
        }
    }

    fn close(&self, t: &mut Thread) -> PyResult<()> {
        self.0.close().map_err(|error| os_error(error, &[], t))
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
