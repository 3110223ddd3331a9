//! The interruptible wait, for descriptors: it also watches the thread's wake descriptor.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::sync::atomic::{Ordering::SeqCst, fence};
use std::time::Instant;

use libc::pollfd;

use crate::wait::Blocker;
use crate::{Attachment, Payloads, Wait, WaitTarget, Wake, os};

struct Watch<'a> {
    /// The caller's descriptors, then the wake descriptor.
    descriptors: Vec<pollfd>,
    wake: &'a File,
    error: Option<io::Error>,
}

impl Blocker for Watch<'_> {
    fn sleep(&mut self, deadline: Option<Instant>) -> bool {
        let timeout = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        if let Err(error) = os::poll(&mut self.descriptors, timeout) {
            self.error = Some(error).filter(|error| error.kind() != io::ErrorKind::Interrupted);
            return self.error.is_some();
        }
        let Some((wake, watched)) = self.descriptors.split_last() else { return false };
        if wake.revents & libc::POLLNVAL != 0 {
            self.error = Some(io::Error::other("the program has closed this thread's wake descriptor"));
            return true;
        }
        if wake.revents != 0 {
            _ = self.wake.read(&mut [0; 8]);
        }
        watched.iter().any(|descriptor| descriptor.revents != 0)
    }
}

impl<P: Payloads> Attachment<P> {
    /// Wait until one of `descriptors` has an event, as `poll` does. Their `revents` are set when that is granted.
    ///
    /// Descriptors that are ready already win over an interrupt and over a deadline that has passed.
    pub fn wait_for_descriptors(&self, descriptors: &mut [pollfd], wait: Wait<'_>) -> io::Result<Wake<P>> {
        let is_polled = os::poll(descriptors, Some(std::time::Duration::ZERO)).is_ok();
        if is_polled && descriptors.iter().any(|descriptor| descriptor.revents != 0) {
            return Ok(Wake::Granted);
        }
        if wait.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Ok(Wake::TimedOut);
        }
        let wake = self.wake_descriptor()?;
        let own = pollfd { fd: wake.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        let mut watch = Watch { descriptors: [descriptors, &[own][..]].concat(), wake, error: None };
        let outcome = self.block(wait, WaitTarget::Other("a descriptor"), &mut watch);
        descriptors.copy_from_slice(&watch.descriptors[..descriptors.len()]);
        watch.error.map_or(Ok(outcome), Err)
    }

    fn wake_descriptor(&self) -> io::Result<&File> {
        let slot = &self.state().wake_descriptor;
        if let Some(descriptor) = slot.get() {
            return Ok(descriptor);
        }
        let made = os::event_descriptor()?;
        let descriptor = slot.get_or_init(|| made);
        fence(SeqCst); // Either `ThreadState::wake` sees the descriptor, or this thread sees the request.
        Ok(descriptor)
    }
}
