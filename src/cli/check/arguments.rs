//! Reads the command line of `pyweft check`.

use std::ffi::OsString;
use std::num::{NonZeroU16, NonZeroU32};
use std::str::FromStr;
use std::time::Duration;

use lexopt::Arg::{Long, Short, Value};
use lexopt::{Error, Parser, ValueExt};
use pyweft_checker::{Options, Schedule, Shard};

pub struct Arguments {
    pub options: Options,
    pub time_limit: Option<Duration>,
    pub replay: Option<Schedule>,
    pub is_json: bool,
    /// What would follow `pyweft` to run the program unchecked.
    pub program: Vec<OsString>,
}

/// The option's value. `wanted` completes "must be".
fn value<T: FromStr>(option: &str, wanted: &str, parser: &mut Parser) -> Result<T, Error> {
    let text = parser.value()?.string()?;
    text.parse().map_err(|_| format!("{option} must be {wanted}, not {text:?}").into())
}

struct Seconds(Duration);

impl FromStr for Seconds {
    type Err = ();

    fn from_str(text: &str) -> Result<Seconds, ()> {
        let seconds = text.parse().ok().filter(|seconds| *seconds > 0.0).ok_or(())?;
        Ok(Seconds(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)))
    }
}

struct Part(Shard);

impl FromStr for Part {
    type Err = ();

    /// Some systems number their jobs from 0 and some from 1, so part 0 is part N.
    fn from_str(text: &str) -> Result<Part, ()> {
        let (index, count) = text.split_once('/').ok_or(())?;
        let (index, count) = index.parse::<u32>().ok().zip(count.parse::<NonZeroU32>().ok()).ok_or(())?;
        (index <= count.get()).then_some(Part(Shard { index: index % count, count: count.get() })).ok_or(())
    }
}

/// `None` asks for help.
pub fn parse(words: impl Iterator<Item = OsString>) -> Result<Option<Arguments>, Error> {
    const WHOLE_NUMBER: &str = "a whole number";
    let parser = &mut Parser::from_args(words);
    let (mut options, mut time_limit, mut replay, mut is_json) = (Options::default(), None, None, false);
    let mut program = loop {
        match parser.next()?.ok_or("name a script to check, or a module with -m")? {
            Long("preemptions") => {
                (options.preemptions, options.is_bound_strict) =
                    (Some(value("--preemptions", WHOLE_NUMBER, parser)?), true);
            }
            Long("interrupts") => options.terms.interrupts = value("--interrupts", WHOLE_NUMBER, parser)?,
            Long("time") => time_limit = Some(value::<Seconds>("--time", "a positive number of seconds", parser)?.0),
            Long("all-timeouts") => options.terms.all_timeouts = true,
            Long("seed") => options.seed = Some(value("--seed", WHOLE_NUMBER, parser)?),
            Long("jobs") => options.jobs = value::<NonZeroU16>("--jobs", "from 1 to 65535", parser)?.get().into(),
            Long("shard") => options.shard = value::<Part>("--shard", "I/N, with I from 1 to N", parser)?.0,
            Long("replay") => replay = Some(parser.value()?.string()?.parse::<Schedule>()?),
            Long("json") => is_json = true,
            Short('h') | Long("help") => return Ok(None),
            Short('m') => break vec!["-m".into(), parser.value()?],
            Value(script) => match std::fs::File::open(&script) {
                Ok(_) if script.as_encoded_bytes().starts_with(b"-") => {
                    break vec![std::path::Path::new(".").join(script).into()];
                }
                Ok(_) => break vec![script],
                Err(error) => return Err(format!("can't open file {script:?}: {error}").into()),
            },
            other => return Err(other.unexpected()),
        }
    };
    program.extend(parser.raw_args()?);
    Ok(Some(Arguments { options, time_limit, replay, is_json, program }))
}
