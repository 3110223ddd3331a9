//! `-X importtime`: reports how long each import takes, without and with the imports that it makes.

use std::time::{Duration, Instant};

use pyweft_objects::prelude::*;

use crate::interpreter::sys;

/// For each import under way on a thread, the time that its own imports have taken.
#[derive(Default)]
struct Nested(Vec<Duration>);

#[derive(Trace, Default)]
struct Heading(#[trace(skip)] std::sync::OnceLock<()>);

pub fn timed(name: &Str, t: &mut Thread, import: impl FnOnce(&mut Thread) -> PyResult<Value>) -> PyResult<Value> {
    if crate::support::settings(t).x_option("importtime").is_none_or(|level| level == "0") {
        return import(t);
    }
    t.local::<Nested>().0.push(Duration::ZERO);
    let started = Instant::now();
    let (module, total) = (import(t), started.elapsed());
    let Nested(open) = t.local();
    let own = total.saturating_sub(open.pop().unwrap_or_default());
    open.last_mut().into_iter().for_each(|outer| *outer += total);
    let indent = "  ".repeat(open.len());
    let is_first = t.state::<Heading>().0.set(()).is_ok();
    let heading = if is_first { "import time: self [us] | cumulative | imported package\n" } else { "" };
    let line = format!("{heading}import time: {:9} | {:10} | {indent}{name}\n", own.as_micros(), total.as_micros());
    sys::write(&sys::required(name!("stderr"), t)?, &line.into(), t)?;
    module
}
