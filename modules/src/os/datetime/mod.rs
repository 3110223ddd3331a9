//! `_datetime`: the classes of `datetime`.
//!
//! Each class has a file. `calendar`, `clock`, `iso`, `formatting` and `timestamps` hold what several of them share.
//! All instances are immutable.

mod calendar;
mod clock;
mod date;
mod date_time;
mod delta;
mod delta_arithmetic;
mod formatting;
mod instants;
mod iso;
mod time;
mod time_zone;
mod timestamps;
mod tzinfo;

use date::Date;
use date_time::DateTime;
use delta::TimeDelta;
use pyweft_objects::prelude::*;
use time::Time;
use time_zone::TimeZone;
use tzinfo::TzInfo;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    // Importing `time` loads the local time zone.
    t.import("time")?;
    module.add("MINYEAR", *calendar::YEARS.start(), t)?;
    module.add("MAXYEAR", *calendar::YEARS.end(), t)?;
    module.add_class::<Date>(t)?;
    module.add_class::<DateTime>(t)?;
    module.add_class::<Time>(t)?;
    module.add_class::<TimeDelta>(t)?;
    module.add_class::<TzInfo>(t)?;
    module.add_class::<TimeZone>(t)?;
    module.add("UTC", TimeZone::utc(t), t)
}

/// The class attributes. Each is made once, since programs compare them with `is`.
#[derive(Clone, Copy)]
enum Constant {
    FirstDate,
    LastDate,
    FirstDateTime,
    LastDateTime,
    FirstTime,
    LastTime,
    LeastDelta,
    GreatestDelta,
    Day,
    Microsecond,
    WesternmostZone,
    EasternmostZone,
    Utc,
}

#[derive(Trace, Default)]
struct Constants([Slot; Constant::Utc as usize + 1]);

impl Constant {
    fn get<T: Payload>(self, t: &Thread, make: impl FnOnce() -> T) -> Value {
        let slot = &t.state::<Constants>().0[self as usize];
        slot.get().unwrap_or_else(|| slot.get_or_insert(Ref::new(make()), t))
    }
}

/// The bytes that a pickle passes to a constructor in place of the fields, if `first` has their shape.
/// Python 2's pickles have them as Latin-1 text. `is_plausible` checks the field at `index`.
fn pickled_state<const N: usize>(
    first: &Value,
    class: &str,
    index: usize,
    is_plausible: fn(u32) -> bool,
) -> PyResult<Option<[u8; N]>> {
    if let Some(bytes) = first.downcast::<Bytes>() {
        return Ok(<[u8; N]>::try_from(bytes.as_bytes()).ok().filter(|state| is_plausible(state[index].into())));
    }
    let is_state = |text: &&Ref<Str>| text.char_count() == N && text.char_at(index).is_some_and(is_plausible);
    let Some(text) = first.downcast::<Str>().filter(is_state) else { return Ok(None) };
    let mut state = [0; N];
    for (byte, code) in state.iter_mut().zip(text.as_text().chars()) {
        *byte = code.try_into().map_err(|_| {
            value_error(format!(
                "Failed to encode latin1 string when unpickling a {class} object. \
                 pickle.load(data, encoding='latin1') is assumed."
            ))
        })?;
    }
    Ok(Some(state))
}

/// An integer argument that may be left out.
#[inline]
fn field_or_zero(given: Option<&Value>, t: &mut Thread) -> PyResult<i32> {
    given.map_or(Ok(0), |given| given.convert(t))
}

/// Calls a subclass, whose constructor may not know of `fold`. `args` ends with it, and it is left out if it is zero.
fn call_with_fold(class: &Ref<Type>, args: &[Value], t: &mut Thread) -> PyResult<Value> {
    match args.split_last() {
        Some((fold, others)) if fold.as_small_int() == Some(0) => class.as_value().call(others, t),
        _ => class.as_value().call_with(Args::new(args, std::slice::from_ref(name!("fold").as_value())), t),
    }
}
