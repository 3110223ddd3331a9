//! What the host gives to Python: modules, functions, classes and importable source.
//!
//! [`Module`] and [`Class`] gather members, each a `Declaration` and usually a `Body`. Installing one pairs the two in
//! a `Callable`, which knows no interpreter, and wraps that in a Python object.

mod annotation;
mod binding;
mod body;
mod callable;
mod class;
mod coroutine;
mod declaration;
mod doorbell;
mod function;
mod held;
mod importer;
mod instance;
mod module;
mod stub;

pub(crate) use callable::Callable;
pub use class::Class;
pub use function::poll;
pub(crate) use function::{drop_detached, is_running_on, run_detached};
pub(crate) use importer::{ImportSource, install_importer};
pub use instance::Instance;
pub(crate) use instance::{hold, unwrap_instance, wrap_instance};
pub use module::Module;
/// Declares a Python class from a type's `impl` block, and gives the type a function `class()` that returns the
/// [`Class`].
///
/// ```
/// use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
///
/// struct Counter(AtomicU64);
///
/// /// Counts upwards.
/// #[pyweft::class]
/// impl Counter {
///     #[new]
///     fn new(#[default(0)] start: u64) -> Self {
///         Counter(start.into())
///     }
///
///     /// Adds `step`, and returns the count before.
///     fn add(&self, #[default(1)] step: u64) -> u64 {
///         self.0.fetch_add(step, Relaxed)
///     }
/// }
///
/// let py = pyweft::Interpreter::builder().module(pyweft::Module::new("host").class(Counter::class())).build()?;
/// py.load("user.py", "import host\nassert host.Counter(start=5).add() == 5")?;
/// # Ok::<(), pyweft::Error>(())
/// ```
///
/// Every function and constant of the block becomes a member, and doc comments become docstrings. A function with
/// `&self`, or with `this: Instance<Self>` first, is a method, and any other is a static method. Python awaits an
/// `async fn`. `#[pyweft::class(name = "Other")]` renames the class.
///
/// | On a member | Meaning |
/// |---|---|
/// | `#[new]` | The constructor. It returns `Self`, or a `Result` of it. |
/// | `#[getter]`, `#[setter]` | An attribute, named without any `get_` or `set_` |
/// | `#[blocking]` | Python calls this `async fn` without `await`. |
/// | `#[rename("name")]` | The name in Python |
/// | `#[returns("decimal.Decimal")]` | The result's type in signatures and stubs |
/// | `#[skip]` | Python does not see it. |
///
/// | On a parameter | Meaning |
/// |---|---|
/// | `#[default(value)]` | Its default: a string literal, or a `Serialize` value of its type. A last `Option` has `None`. |
/// | `#[positional_only]`, `#[keyword_only]` | How it must be passed. `#[keyword_only]` covers the later ones too. |
/// | `#[args]`, `#[kwargs]` | `*args`, as a `Vec`; and `**kwargs`, as a map or a struct |
/// | `#[rename("name")]`, `#[annotation("type")]` | Its name in Python, and its type in signatures and stubs |
///
/// A parameter may also be `&str`, a slice, `&Self`, a reference to a `Deserialize` type, or an `Option` of one of
/// those. A result may borrow from the parameters. `Self` as a result, also in a `Result`, an `Option` or a `Vec`, is a
/// new instance. `None` from `__next__` or `__anext__` ends the iteration.
pub use pyweft_host_macros::class;
/// Declares a Python function from a Rust one, for [`Module::add`].
///
/// Parameters and attributes are as in a [`class`](macro@class). `#[short]` makes it a
/// [short function](Module::short_function).
///
/// ```
/// /// The tax on an amount.
/// #[pyweft::function]
/// fn tax(cents: u64, #[keyword_only] #[default(20)] percent: u64) -> u64 {
///     cents * percent / 100
/// }
///
/// let py = pyweft::Interpreter::builder().module(pyweft::Module::new("shop").add::<tax>()).build()?;
/// py.load("user.py", "import shop\nassert (shop.tax(200), shop.tax(200, percent=5)) == (40, 10)")?;
/// # Ok::<(), pyweft::Error>(())
/// ```
pub use pyweft_host_macros::function;
