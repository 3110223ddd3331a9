//! The search for schedules. Internal to pyweft: nothing here is stable.
//!
//! This crate sees only threads, locations and steps. Whoever runs the program keeps a [`Run`], tells it of each
//! access, and asks it who goes next. The run follows a [`Plan`] and leaves a [`Trace`], from which the search makes
//! more plans. Start reading at [`explore`].

#![forbid(unsafe_code)]

mod explore;
mod minimize;
mod priorities;
mod races;
mod run;
mod schedule;
mod search;
mod sleep;
mod trace;
mod tree;

pub use explore::{Conclusion, Exploration, Options, Progress, Runner, Shard, explore};
pub use run::{Plan, Run};
pub use schedule::{Format, Schedule, Terms};
pub use trace::{Access, Doubt, Ending, Location, Point, SiteId, Step, ThreadNumber, Trace, Turn, TurnKind, Use};
