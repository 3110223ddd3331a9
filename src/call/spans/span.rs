//! The span of a call.

use parking_lot::Mutex;
use pyweft_objects::BoundMethod;
use pyweft_objects::prelude::*;
use pyweft_vm::Function;
use tracing::dispatcher::{self, DefaultGuard};
use tracing::field::Empty;
use tracing::level_filters::LevelFilter;
use tracing::span::EnteredSpan;
use tracing::{Dispatch, Span};

use crate::Error;
use crate::call::{Meter, Target};

/// What the threads of a call need in order to report to the caller's subscriber.
pub(crate) struct CallSpan {
    /// The call's span, or the caller's if the subscriber wants none for calls. It is taken when the call ends, since
    /// Python objects can keep a call's scope for much longer.
    span: Mutex<Option<Span>>,
    is_recorded: bool,
    /// The caller's subscriber, which may not be the process's default.
    subscriber: Dispatch,
}

/// Keeps the current OS thread in a call's span until it is dropped.
pub(crate) struct Entered {
    _span: Option<EnteredSpan>,
    _subscriber: DefaultGuard,
}

impl CallSpan {
    /// Opens a child of the current span. Returns `None` if the process has no subscriber.
    #[inline]
    pub fn begin(target: &Target) -> Option<CallSpan> {
        (LevelFilter::current() != LevelFilter::OFF).then(|| CallSpan::open(target.name()))
    }

    fn open(name: &str) -> CallSpan {
        let span = tracing::info_span!(
            target: "pyweft",
            "call",
            function = Some(name).filter(|name| !name.is_empty()),
            outcome = Empty,
            processor_seconds = Empty,
            peak_memory = Empty,
        );
        let (is_recorded, subscriber) = (!span.is_disabled(), dispatcher::get_default(Dispatch::clone));
        CallSpan { span: Mutex::new(Some(span.or_current())), is_recorded, subscriber }
    }

    /// Whether the subscriber wants a span for the call.
    pub fn is_recorded(&self) -> bool {
        self.is_recorded
    }

    /// Records the name of what is called, without running Python code.
    pub fn name_after(&self, callable: &Value) {
        let Some(span) = self.span.lock().clone().filter(|_| self.is_recorded) else { return };
        let callable = callable.downcast::<BoundMethod>().map_or(callable, |method| &method.function);
        let name = match (callable.downcast::<Function>(), callable.downcast::<Type>()) {
            (Some(function), _) => function.qualified_name().to_string(),
            (_, Some(class)) => class.name().to_string(),
            _ => callable.class().name().to_string(),
        };
        span.record("function", name);
    }

    pub fn enter(&self) -> Entered {
        let span = self.span.lock().clone();
        let subscriber = dispatcher::set_default(&self.subscriber);
        Entered { _span: span.map(Span::entered), _subscriber: subscriber }
    }

    /// Records how the call ended. The span closes once the threads that are still in it have left.
    pub fn end(&self, error: Option<&Error>, meter: Option<&Meter>) {
        let outcome = match error {
            None => "ok",
            Some(Error::Python(error)) => error.type_name(),
            Some(Error::Cancelled { .. }) => "cancelled",
            Some(Error::TimedOut { .. }) => "timed out",
            Some(Error::TooMuchOutput { .. }) => "too much output",
            Some(Error::QueueFull) => "queue full",
            Some(Error::ShutDown) => "shut down",
            Some(_) => "failed",
        };
        self.close(outcome, meter);
    }

    /// Ends the span of a call whose future has been dropped.
    pub fn abandon(&self) {
        self.close("cancelled", None);
    }

    fn close(&self, outcome: &str, meter: Option<&Meter>) {
        let Some(span) = self.span.lock().take() else { return };
        // A subscriber finds the parent that it must close next through the thread's default.
        let _subscriber = dispatcher::set_default(&self.subscriber);
        if self.is_recorded {
            span.record("outcome", outcome);
            if let Some(meter) = meter {
                span.record("processor_seconds", meter.processor_time().as_secs_f64());
                span.record("peak_memory", meter.peak_memory());
            }
        }
        drop(span);
    }
}
