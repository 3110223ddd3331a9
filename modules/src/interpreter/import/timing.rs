//! `-X importtime`: reports how long each import takes, without and with the imports that it makes.

use std::fmt::Display;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use pyweft_objects::prelude::*;

use crate::interpreter::sys;

/// For each import under way on a thread, the time that its own imports have taken.
#[derive(Default)]
struct Nested(Vec<Duration>);

#[derive(Trace, Default)]
struct Report {
    /// 1 reports the modules that are loaded, and 2 also those that were loaded already.
    #[trace(skip, clone)]
    level: OnceLock<u8>,
    #[trace(skip, clone)]
    heading: OnceLock<()>,
}

fn level(t: &Thread) -> u8 {
    let chosen = || crate::support::settings(t).x_option("importtime").map_or(0, |level| level.parse().unwrap_or(1));
    *t.state::<Report>().level.get_or_init(chosen)
}

fn write_line(own: impl Display, total: impl Display, name: &Str, t: &mut Thread) -> PyResult<()> {
    let indent = "  ".repeat(t.local::<Nested>().0.len());
    let is_first = t.state::<Report>().heading.set(()).is_ok();
    let heading = if is_first { "import time: self [us] | cumulative | imported package\n" } else { "" };
    let line = format!("{heading}import time: {own:9} | {total:10} | {indent}{name}\n");
    sys::write(&sys::required(name!("stderr"), t)?, &line.into(), t)
}

pub fn report_cached(name: &Str, t: &mut Thread) -> PyResult<()> {
    if level(t) == 2 { write_line("cached", "cached", name, t) } else { Ok(()) }
}

pub fn timed(name: &Str, t: &mut Thread, import: impl FnOnce(&mut Thread) -> PyResult<Value>) -> PyResult<Value> {
    if level(t) == 0 {
        return import(t);
    }
    t.local::<Nested>().0.push(Duration::ZERO);
    let started = Instant::now();
    let (module, total) = (import(t), started.elapsed());
    let Nested(open) = t.local();
    let own = total.saturating_sub(open.pop().unwrap_or_default());
    open.last_mut().into_iter().for_each(|outer| *outer += total);
    write_line(own.as_micros(), total.as_micros(), name, t)?;
    module
}
