//! Starting the runtime's own threads.

use std::io;
use std::thread::{Builder, JoinHandle};

pub use crate::platform::threads::*;
use crate::signal::SignalSet;

/// Starts a thread that blocks all signals, so that it takes none that the program or the host waits for.
pub fn spawn_helper<R: Send + 'static>(
    builder: Builder,
    body: impl FnOnce() -> R + Send + 'static,
) -> io::Result<JoinHandle<R>> {
    crate::memory::check_room_for_thread(0)?;
    // The thread inherits the mask, so there is no moment at which it lacks it.
    let _blocked = SignalSet::asynchronous().block();
    builder.spawn(body)
}
