//! Loom models of the runtime's protocols. Each is tiny and asks one question; a lost wake-up shows as a deadlock.

mod fixture;
mod interrupts;
mod pool;
mod reclamation;
mod registry;
mod system_calls;
mod waits;
mod work_queue;
