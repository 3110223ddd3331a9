//! The types that the embedder stores in the runtime. The embedder is the crate that uses this one: `objects`.

/// The embedder's types.
pub trait Payloads: Sized + 'static {
    /// Data kept on the [`InterpreterState`](crate::InterpreterState).
    type Interpreter: Send + Sync;
    /// Data kept on each [`ThreadState`](crate::ThreadState).
    type Thread: Send + Sync;
    /// What an interrupt carries.
    type Exception: Send;
    /// A pending call.
    type Call: Send;
    /// A pointer to a shared object.
    type Object: Counted;
    /// A collection of unlinked memory, which an attached thread drops once no reader can be looking at it.
    type Garbage: Default + Send;
}

/// A pointer to a shared object with an atomic reference count.
pub trait Counted: Copy + Eq + Send {
    /// The object's address, which is aligned to 16 bytes and never 0.
    fn address(self) -> usize;
    /// Atomically add `n` to the real count.
    fn add(self, n: u32);
    /// Atomically take `n` from the real count, and free the object at zero. May call back into the attachment.
    fn release(self, n: u32);
    /// Whether this looks like the last reference to something with a finaliser or weak references.
    fn is_urgent(self) -> bool;
    /// The object's size, if it is large and this looks like its last reference. Otherwise zero.
    fn bytes_at_stake(self) -> usize;
}
