//! Calls as `tracing` spans, and `logging` records as events. Without the feature, the same names do nothing.

#[cfg(not(feature = "tracing"))]
mod absent;
#[cfg(feature = "tracing")]
mod logging;
#[cfg(feature = "tracing")]
mod span;

#[cfg(not(feature = "tracing"))]
pub(crate) use self::absent::{CallSpan, Entered, forward_logging};
#[cfg(feature = "tracing")]
pub(crate) use self::logging::forward_logging;
#[cfg(feature = "tracing")]
pub(crate) use self::span::{CallSpan, Entered};
