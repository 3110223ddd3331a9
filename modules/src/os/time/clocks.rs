//! Reading the clocks.

use pyweft_objects::builtins::SimpleNamespace;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::Capability;
use pyweft_system::Errno;
use pyweft_system::time::{
    self as system, CLOCK_MONOTONIC, CLOCK_PROCESS_CPUTIME_ID, CLOCK_REALTIME, CLOCK_THREAD_CPUTIME_ID,
};

use super::split_timestamp;

const BILLION: i64 = 1_000_000_000;

/// In nanoseconds.
#[inline]
fn ask(question: impl FnOnce(i32) -> pyweft_system::Result<i64>, clock: i32, t: &mut Thread) -> PyResult<i64> {
    t.gate(Capability::Clocks)?;
    crate::os::posix::raising(question(clock), t)
}

/// What a clock says to a program that is being checked, in nanoseconds.
fn virtual_time(clock: i32, elapsed: std::time::Duration) -> i64 {
    const START_OF_2025: i64 = 1_735_689_600;
    let start = if clock == CLOCK_REALTIME { START_OF_2025 } else { 1000 };
    (start * BILLION).saturating_add(elapsed.as_nanos().try_into().unwrap_or(i64::MAX))
}

fn set(clock: i32, time: (i64, i64), t: &mut Thread) -> PyResult<()> {
    crate::os::posix::process_call(t, || system::set_clock(clock, time))
}

pub struct Clocks;

macro_rules! clocks {
    ($($(#[$doc:meta])* $name:ident $in_nanoseconds:ident $clock:ident;)* { $($others:tt)* }) => {
        /// Each clock's function, and its name and number in the system.
        const NAMED: &[(&str, &str, i32)] = &[$((stringify!($name), stringify!($clock), $clock)),*];

        #[functions("time")]
        impl Clocks {
            $(
                $(#[$doc])*
                pub fn $name(t: &mut Thread) -> PyResult<f64> {
                    Clocks::clock_gettime($clock, t)
                }

                /// The same clock as without `_ns`, as an int of nanoseconds.
                pub fn $in_nanoseconds(t: &mut Thread) -> PyResult<i64> {
                    Clocks::clock_gettime_ns($clock, t)
                }
            )*
            $($others)*
        }
    };
}

clocks! {
    /// The seconds since the start of 1970, in UTC.
    time time_ns CLOCK_REALTIME;
    /// The seconds on a clock that never goes back.
    monotonic monotonic_ns CLOCK_MONOTONIC;
    /// The seconds on the finest clock, for timing code.
    perf_counter perf_counter_ns CLOCK_MONOTONIC;
    /// The seconds of processor time that this process has used.
    process_time process_time_ns CLOCK_PROCESS_CPUTIME_ID;
    /// The seconds of processor time that this thread has used.
    thread_time thread_time_ns CLOCK_THREAD_CPUTIME_ID;
    {
        /// The seconds on a clock.
        fn clock_gettime(clk_id: i32, t: &mut Thread) -> PyResult<f64> {
            Ok(Clocks::clock_gettime_ns(clk_id, t)? as f64 / 1e9)
        }

        /// The nanoseconds on a clock.
        fn clock_gettime_ns(clk_id: i32, t: &mut Thread) -> PyResult<i64> {
            let real = ask(system::now, clk_id, t)?;
            Ok(t.observer().map_or(real, |observer| virtual_time(clk_id, observer.clock(t))))
        }

        /// The seconds between a clock's ticks.
        fn clock_getres(clk_id: i32, t: &mut Thread) -> PyResult<f64> {
            Ok(ask(system::resolution, clk_id, t)? as f64 * 1e-9)
        }

        /// Sets a clock, in seconds.
        fn clock_settime(clk_id: i32, time: &Value, t: &mut Thread) -> PyResult<()> {
            set(clk_id, split_timestamp(time, t)?, t)
        }

        /// Sets a clock, in nanoseconds.
        fn clock_settime_ns(clk_id: i32, time: i64, t: &mut Thread) -> PyResult<()> {
            set(clk_id, (time.div_euclid(BILLION), time.rem_euclid(BILLION)), t)
        }

        /// The clock of the processor time that a thread has used.
        fn pthread_getcpuclockid(thread_id: u64, t: &mut Thread) -> PyResult<i32> {
            let thread = t.interpreter().thread(thread_id);
            let thread = thread.ok_or_else(|| exceptions::os_error(Errno::SRCH, &[], t))?;
            Ok(system::thread_clock(thread.native_id()))
        }

        /// How the clock behind the function with this name works.
        fn get_clock_info(name: &str, t: &mut Thread) -> PyResult<Value> {
            let found = NAMED.iter().find(|(known, ..)| *known == name);
            let (_, title, clock) = found.ok_or_else(|| value_error("unknown clock"))?;
            let fields = [
                ("adjustable", (*clock == CLOCK_REALTIME).into()),
                ("implementation", format!("clock_gettime({title})").into()),
                ("monotonic", (*clock != CLOCK_REALTIME).into()),
                ("resolution", Clocks::clock_getres(*clock, t)?.into()),
            ];
            SimpleNamespace::create(fields, t)
        }
    }
}
