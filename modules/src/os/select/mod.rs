//! `select`: waiting for several descriptors. `select` itself is made of the system's `poll`.

mod epoll;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use pyweft_objects::exceptions::{OSError, os_error};
use pyweft_objects::prelude::*;
use pyweft_objects::thread::deadline_after;
use pyweft_system::Errno;
use pyweft_system::constants::POLLING;
use pyweft_system::poll::{POLLERR, POLLHUP, POLLIN, POLLNVAL, POLLOUT, POLLPRI, Watch};

use crate::os::descriptors::Descriptors;
use crate::os::posix::{Fileno, HasDescriptor};
use crate::support::Seconds;
use crate::support::constants::add_constants;

/// Watches the descriptors that have been registered with it.
#[derive(Trace, Default)]
#[class(name = "poll", module = "select", methods)]
struct Poll {
    watched: Locked<Watched>,
    is_polling: AtomicBool,
}

#[derive(Trace, Default)]
struct Watched(#[trace(skip, clone)] std::collections::BTreeMap<i32, i16>);

#[methods]
impl Poll {
    fn register(&self, fd: Fileno, eventmask: Option<u16>, t: &mut Thread) {
        self.watched.lock(t).0.insert(fd.0, eventmask.map_or(POLLIN | POLLPRI | POLLOUT, |mask| mask as i16));
    }

    fn modify(&self, fd: Fileno, eventmask: u16, t: &mut Thread) -> PyResult<()> {
        let changed = self.watched.lock(t).0.get_mut(&fd.0).map(|events| *events = eventmask as i16);
        changed.ok_or_else(|| os_error(Errno::NOENT, &[], t))
    }

    fn unregister(&self, fd: Fileno, t: &mut Thread) -> PyResult<()> {
        self.watched.lock(t).0.remove(&fd.0).map(drop).ok_or_else(|| key_error(&fd.0.into()))
    }

    /// Wait at most `timeout` milliseconds, and give a pair of descriptor and events for each that is ready.
    fn poll(&self, timeout: Nullable<f64>, t: &mut Thread) -> PyResult<Vec<Value>> {
        if timeout
            .0
            .is_some_and(|milliseconds| milliseconds.abs() > f64::from(i32::MAX) + f64::from(milliseconds < 0.0))
        {
            return Err(overflow_error("timeout is too large"));
        }
        let timeout = timeout.0.and_then(|milliseconds| Duration::try_from_secs_f64(milliseconds / 1e3).ok());
        let (descriptors, registered) = (Descriptors::of(t), self.watched.lock(t).0.clone());
        let mut watched: Vec<_> =
            registered.iter().map(|(&fd, &events)| Watch::new(descriptors.resolve(fd), events)).collect();
        if self.is_polling.swap(true, Relaxed) {
            return Err(runtime_error("concurrent poll() invocation"));
        }
        let waited = t.wait_for_descriptors(&mut watched, timeout.and_then(deadline_after));
        self.is_polling.store(false, Relaxed);
        waited?;
        let ready = registered.into_keys().zip(watched).filter(|(_, one)| one.happened != 0);
        Ok(ready.map(|(fd, one)| (fd, one.happened as u16).into()).collect())
    }
}

/// What makes a descriptor ready for reading, for writing, and with an exceptional condition.
const READY: [i16; 3] = [POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI];

/// Waits until one of `watched` has an event that it asked for, which `poll` alone does not promise.
fn wait_for_wanted(watched: &mut [Watch], deadline: Option<Instant>, t: &mut Thread) -> PyResult<()> {
    while t.wait_for_descriptors(watched, deadline)? {
        if watched.iter().any(|one| one.happened & POLLNVAL != 0) {
            return Err(os_error(Errno::BADF, &[], t));
        }
        if watched.iter().any(|one| one.happened & one.wanted != 0) {
            break;
        }
        watched.iter_mut().filter(|one| one.happened != 0).for_each(|one| one.descriptor = -1);
    }
    Ok(())
}

struct Select;

#[functions("select")]
impl Select {
    /// Wait at most `timeout` seconds, and give those of each list that can be read, can be written, or have news.
    fn select(
        rlist: &Value,
        wlist: &Value,
        xlist: &Value,
        timeout: Nullable<Seconds>,
        t: &mut Thread,
    ) -> PyResult<Value> {
        let timeout =
            timeout.0.map(|seconds| seconds.duration().ok_or_else(|| value_error("timeout must be non-negative")));
        let deadline = timeout.transpose()?.and_then(deadline_after);
        let (mut watched, mut owners) = (Vec::new(), Vec::new());
        let ready = [(); 3].map(|()| List::empty());
        for ((candidates, events), list) in [rlist, wlist, xlist].into_iter().zip(READY).zip(&ready) {
            let mut candidates = candidates.iterate(t)?;
            while let Some(candidate) = candidates.next(t)? {
                memory::push(&mut watched, Watch::new(candidate.convert::<HasDescriptor>(t)?.0.0, events))?;
                memory::push(&mut owners, (candidate, list))?;
            }
        }
        wait_for_wanted(&mut watched, deadline, t)?;
        for (_, (candidate, list)) in watched.iter().zip(owners).filter(|(one, _)| one.happened & one.wanted != 0) {
            list.push(candidate, t)?;
        }
        Ok(Tuple::of(ready.map(Value::from)).into())
    }

    /// An object that descriptors are registered with, and that then waits for them.
    fn poll() -> Ref<Poll> {
        Ref::new(Poll::default())
    }
}

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Select::functions(), t)?;
    if pyweft_system::epoll::IS_SUPPORTED {
        module.add_class::<epoll::Epoll>(t)?;
    }
    module.add("error", OSError::class(), t)?;
    add_constants(module, POLLING, t)
}
