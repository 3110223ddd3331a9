//! The functions through which `logging` turns its records into events. Its patch looks for them in `sys._host_log`.

use pyweft_modules::interpreter::sys;
use pyweft_objects::prelude::*;
use tracing::Level;

use crate::host::run_detached;

/// Makes `logging`, if it is ever imported, send its records to the subscriber.
pub(crate) fn forward_logging(t: &mut Thread) -> PyResult<()> {
    // A schedule of the checker's must mean the same with and without this feature.
    if t.observer().is_some() {
        return Ok(());
    }
    let functions = Logging::functions();
    sys::set(name!("_host_log"), Tuple::of([functions[0].to_value(), functions[1].to_value()]), t)
}

/// Calls a macro of `tracing`'s, whose level must be a constant, with the level for one of Python's.
macro_rules! at_level {
    ($level:expr, $name:ident!($($fields:tt)*)) => {
        match $level {
            ..10 => tracing::$name!(target: "python", Level::TRACE $($fields)*),
            10..20 => tracing::$name!(target: "python", Level::DEBUG $($fields)*),
            20..30 => tracing::$name!(target: "python", Level::INFO $($fields)*),
            30..40 => tracing::$name!(target: "python", Level::WARN $($fields)*),
            40.. => tracing::$name!(target: "python", Level::ERROR $($fields)*),
        }
    };
}

struct Logging;

#[functions("sys")]
impl Logging {
    /// Whether the host wants the records of this level.
    fn wants(level: i64, t: &mut Thread) -> PyResult<bool> {
        run_detached(t, || Ok(at_level!(level, event_enabled!()))).map_err(|panic| panic.raise(t))
    }

    /// Send a record to the host.
    fn emit(
        level: i64,
        logger: &Ref<Str>,
        message: &Ref<Str>,
        file: &Ref<Str>,
        line: i64,
        exception: Nullable<&Ref<Str>>,
        t: &mut Thread,
    ) -> PyResult<()> {
        let texts = [logger, message, file].into_iter().chain(exception.0);
        memory::check(texts.map(|text| text.as_bytes().len()).sum())?;
        let [logger, message, file] = [logger, message, file].map(|text| text.to_string());
        let exception = exception.0.map(|text| text.to_string());
        let emit = || {
            at_level!(level, event!(, logger, file, line, exception, "{message}"));
            Ok(())
        };
        run_detached(t, emit).map_err(|panic| panic.raise(t))
    }
}
