//! What a host function can learn about the call that it runs for.

use std::any::Any;
use std::cell::Cell;
use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use pyweft_objects::Thread;
use pyweft_objects::thread::with_lent_thread;

use super::scope::CallScope;
use crate::interpreter::Core;

type Shared = Arc<dyn Any + Send + Sync>;

/// At most one of the host's values of each type.
#[derive(Clone, Default)]
pub(crate) struct TypeMap(Vec<Shared>);

impl TypeMap {
    pub fn get<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.0.iter().find(|value| value.is::<T>()).cloned()?.downcast().ok()
    }

    /// Returns the value that `value` replaces.
    pub fn insert(&mut self, value: Shared) -> Option<Shared> {
        let place = self.0.iter().position(|known| Any::type_id(&**known) == Any::type_id(&*value));
        self.0.push(value);
        place.map(|place| self.0.swap_remove(place))
    }

    pub fn extend(&mut self, other: &TypeMap) {
        other.0.iter().for_each(|value| _ = self.insert(Arc::clone(value)));
    }
}

impl fmt::Debug for TypeMap {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("TypeMap").field("len", &self.0.len()).finish()
    }
}

/// In a host function, the `T` that was [given](crate::Call::data) to its call, or else to an enclosing call.
///
/// This works in async host functions too, and when the function is called by a thread or a task that the call started.
/// It gives `None` outside a host function, which includes a thread or a task that the host function itself spawns.
///
/// ```
/// struct User(&'static str);
///
/// let host = pyweft::Module::new("host").function("user", || pyweft::call_data::<User>().map(|user| user.0));
/// let py = pyweft::Interpreter::builder().module(host).build()?;
/// let name: String = py.import("host")?.call_method("user", ()).data(User("ada")).run()?;
/// assert_eq!(name, "ada");
/// # Ok::<(), pyweft::Error>(())
/// ```
pub fn call_data<T: Any + Send + Sync>() -> Option<Arc<T>> {
    Context::current()?.scope?.chain().find_map(|scope| scope.loan.0.as_ref()?.data.get())
}

/// Like [`call_data`], for the `T` that was [given](crate::Builder::data) to the interpreter.
pub fn interpreter_data<T: Any + Send + Sync>() -> Option<Arc<T>> {
    Context::current()?.core.data.read().get()
}

/// In a host function, when its call or an enclosing one [times out](crate::Call::timeout). It works where
/// [`call_data`] does.
pub fn deadline() -> Option<Instant> {
    Context::current()?.scope?.chain().filter_map(CallScope::deadline).min()
}

/// The interpreter and the call that a host function runs for.
#[derive(Clone)]
struct Context {
    core: Arc<Core>,
    scope: Option<Arc<CallScope>>,
}

thread_local! {
    /// The context of the async host function that this OS thread is polling.
    static POLLED: Cell<Option<Context>> = const { Cell::new(None) };
}

/// Sets [`POLLED`] until it is dropped.
pub(super) struct Polled(Option<Context>);

impl Polled {
    #[inline]
    fn set(context: Option<Context>) -> Polled {
        // `POLLED` may be gone, since a host may call Python from the destructor of one of its own thread-locals.
        Polled(POLLED.try_with(|polled| polled.replace(context)).ok().flatten())
    }

    /// Hides the context of an async host function from the Python code that it runs, which has a context of its own.
    #[inline]
    pub fn hide() -> Polled {
        Polled::set(None)
    }
}

impl Drop for Polled {
    #[inline]
    fn drop(&mut self) {
        _ = POLLED.try_with(|polled| polled.set(self.0.take()));
    }
}

impl Context {
    fn of(t: &Thread) -> Option<Context> {
        Some(Context { core: Core::of(t)?, scope: CallScope::of(t) })
    }

    fn current() -> Option<Context> {
        let polled = Polled::hide().0.clone();
        polled.or_else(|| with_lent_thread(|lent| Context::of(lent?)))
    }
}

/// Makes the future of an async host function see the call that `t` works for, whichever thread polls it.
pub(crate) fn in_call<F: Future>(future: F, t: &Thread) -> impl Future<Output = F::Output> + use<F> {
    let context = Context::of(t);
    async move {
        let mut future = pin!(future);
        std::future::poll_fn(|waker| {
            let _span = context.as_ref().and_then(|context| context.scope.as_ref()?.enter_span());
            let _polled = Polled::set(context.clone());
            future.as_mut().poll(waker)
        })
        .await
    }
}
