//! Dates, times, decimals, UUIDs and bytes, in and out.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Utc};
use pyweft::{Bytes, Error, Interpreter, Module, Namespace, Object, Timedelta};
use rust_decimal::Decimal;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use crate::{MOMENT, assert_timed_out, exception};

const ID: &str = "67e55044-10b1-426f-9247-bb680e5fe0c8";
const RULES: &str = "\
from datetime import *
from decimal import Decimal
from uuid import UUID
def show(value): return repr(value).replace('datetime.', '')
def same(value): return value
def evaluate(text): return eval(text)
class Money(Decimal):
    def __str__(self): return '$1'
class Summer(tzinfo):
    def utcoffset(self, when): return timedelta(hours=2)
class Stuck(tzinfo):
    def utcoffset(self, when):
        while True: pass";

struct Rules(Namespace);

impl Rules {
    fn new() -> Rules {
        Rules(Interpreter::new().unwrap().load("rules.py", RULES).unwrap())
    }

    fn show(&self, value: impl Serialize) -> Result<String, Error> {
        self.0.function("show")?.call((value,)).run()
    }

    fn read<T: DeserializeOwned>(&self, expression: &str) -> Result<T, Error> {
        self.0.function("evaluate")?.call((expression,)).run()
    }

    #[track_caller]
    fn assert_crosses<T: Serialize + DeserializeOwned + PartialEq + Debug>(&self, value: T, shown: &str) {
        assert_eq!(self.show(&value).unwrap(), shown);
        assert_eq!(self.read::<T>(shown).unwrap(), value);
    }
}

#[track_caller]
fn assert_refused<T: Debug>(result: Result<T, Error>, words: &str) {
    assert!(
        matches!(&result, Err(error @ Error::Conversion { .. }) if error.to_string().contains(words)),
        "{result:?}"
    );
}

fn parse<T: std::str::FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

#[test]
fn each_is_read_as_text() {
    let rules = Rules::new();
    for (expression, text) in [
        ("date(987, 1, 2)", "0987-01-02"),
        ("time(1, 2, 3, 40)", "01:02:03.000040"),
        ("time(1, tzinfo=timezone(-timedelta(hours=3, minutes=30, seconds=1)))", "01:00:00-03:30:01"),
        ("datetime(2026, 1, 2, 3, 4)", "2026-01-02T03:04:00"),
        ("datetime(2026, 1, 2, tzinfo=Summer())", "2026-01-02T00:00:00+02:00"),
        ("timedelta()", "PT0S"),
        ("timedelta(hours=2)", "PT2H"),
        ("timedelta(days=1, hours=2, minutes=3, seconds=4.5)", "PT26H3M4.5S"),
        ("timedelta(microseconds=-1)", "-PT0.000001S"),
        ("Decimal('19.90')", "19.90"),
        ("Money('2.5')", "2.5"),
        (&format!("UUID('{ID}')"), ID),
    ] {
        assert_eq!(rules.read::<String>(expression).unwrap(), text);
        assert_eq!(rules.read::<serde_json::Value>(&format!("[{expression}]")).unwrap(), json!([text]));
    }
    assert_eq!(rules.read::<serde_json::Value>("{date(2026, 1, 2): 1}").unwrap(), json!({"2026-01-02": 1}));
    assert_refused(rules.read::<f64>("Decimal('0.1')"), "the value is a Decimal");
}

#[test]
fn text_stays_text() {
    #[derive(Serialize)]
    #[serde(transparent)]
    struct Label<T>(String, #[serde(skip)] std::marker::PhantomData<T>);
    let rules = Rules::new();
    for text in ["2026-01-02", "2026-01-02T03:04:05Z", "19.90", ID] {
        assert_eq!(rules.show((text, text.to_owned())).unwrap(), format!("('{text}', '{text}')"));
    }
    assert_eq!(rules.show(Label::<Uuid>(ID.into(), Default::default())).unwrap(), format!("'{ID}'"));
    assert_eq!(rules.show((2026, 15)).unwrap(), "(2026, 15)");
}

#[test]
fn chrono_crosses() {
    let rules = Rules::new();
    rules.assert_crosses(parse::<NaiveDate>("2026-01-02"), "date(2026, 1, 2)");
    rules.assert_crosses(parse::<NaiveTime>("03:04:05.000006"), "time(3, 4, 5, 6)");
    rules.assert_crosses(
        parse::<NaiveDateTime>("9999-12-31T23:59:59.999999"),
        "datetime(9999, 12, 31, 23, 59, 59, 999999)",
    );
    rules.assert_crosses(
        parse::<DateTime<Utc>>("2026-01-02T03:04:00Z"),
        "datetime(2026, 1, 2, 3, 4, tzinfo=timezone.utc)",
    );
    rules.assert_crosses(
        parse::<DateTime<FixedOffset>>("2026-01-02T03:04:00-01:00"),
        "datetime(2026, 1, 2, 3, 4, tzinfo=timezone(timedelta(days=-1, seconds=82800)))",
    );
    rules.assert_crosses(TimeDelta::milliseconds(-1500), "timedelta(days=-1, seconds=86398, microseconds=500000)");
    assert_eq!(rules.show(parse::<NaiveTime>("03:04:05.000006999")).unwrap(), "time(3, 4, 5, 6)");

    assert_refused(rules.show([NaiveDate::MAX]), "[0]: Python's years are from 1 to 9999");
    assert_refused(rules.show(parse::<NaiveTime>("23:59:60")), "leap seconds");
    assert_refused(rules.show(TimeDelta::MAX), "at most 999999999 days");
    assert_refused(rules.read::<DateTime<Utc>>("datetime(2026, 1, 2)"), "a datetime with no time zone");
    assert_refused(rules.read::<NaiveDateTime>("datetime(2026, 1, 2, tzinfo=UTC)"), "a datetime with a time zone");
    assert_refused(rules.read::<NaiveDate>("datetime(2026, 1, 2)"), "a datetime");
    assert_refused(rules.read::<NaiveTime>("time(1, tzinfo=UTC)"), "a time with a time zone");
}

#[test]
fn time_crosses() {
    #[derive(Deserialize)]
    struct Stamp(#[serde(with = "time::serde::rfc3339")] time::OffsetDateTime);
    let rules = Rules::new();
    let date = time::Date::from_calendar_date(2024, time::Month::March, 1).unwrap();
    let local = date.with_hms_micro(3, 4, 5, 6).unwrap();
    let east = local.assume_offset(time::UtcOffset::from_hms(5, 30, 1).unwrap());
    let shown = "datetime(2024, 3, 1, 3, 4, 5, 6, tzinfo=timezone(timedelta(seconds=19801)))";
    rules.assert_crosses(date, "date(2024, 3, 1)");
    rules.assert_crosses(local.time(), "time(3, 4, 5, 6)");
    rules.assert_crosses(local, "datetime(2024, 3, 1, 3, 4, 5, 6)");
    rules.assert_crosses(east, shown);
    rules.assert_crosses(local.as_utc(), "datetime(2024, 3, 1, 3, 4, 5, 6, tzinfo=timezone.utc)");
    rules.assert_crosses(time::Duration::milliseconds(-1500), "timedelta(days=-1, seconds=86398, microseconds=500000)");
    assert_eq!(rules.read::<time::UtcDateTime>(shown).unwrap(), east);
    assert_eq!(rules.read::<Stamp>("datetime(2024, 3, 1, 3, 4, 5, 6, UTC)").unwrap().0, local.assume_utc());

    assert_refused(rules.show(time::Date::MIN), "Python's years");
    assert_refused(rules.read::<time::OffsetDateTime>("datetime(2026, 1, 2)"), "no time zone");
    assert_refused(rules.read::<time::PrimitiveDateTime>(shown), "with a time zone");
    assert_refused(rules.read::<time::Date>("datetime(2026, 1, 2)"), "does not fit time::Date");
}

#[test]
fn a_decimal_is_never_rounded() {
    let rules = Rules::new();
    for text in ["19.90", "-0.0000010", "0", "79228162514264337593543950335", "0.3333333333333333333333333333"] {
        rules.assert_crosses(parse::<Decimal>(text), &format!("Decimal('{text}')"));
    }
    let read = |text: &str| rules.read::<Decimal>(&format!("Decimal('{text}')")).map(|number| number.to_string());
    assert_eq!(read("-1.50E+3").unwrap(), "-1500");
    assert_eq!(read("1.0E-7").unwrap(), "0.00000010");
    assert_eq!(read("0E+999999").unwrap(), "0");
    assert_eq!(read(&format!("12.5{}", "0".repeat(60))).unwrap().trim_end_matches('0'), "12.5");
    for text in ["1E-29", "1E+29", "79228162514264337593543950336", "9.9999999999999999999999999999", "NaN", "-Inf"] {
        assert_refused(read(text), "rust_decimal holds only");
    }
}

#[test]
fn they_cross_at_any_depth() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct OrderId(Uuid);
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum State {
        Due(NaiveDate),
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Order {
        id: OrderId,
        prices: Vec<Option<Box<Decimal>>>,
        by_day: BTreeMap<NaiveDate, Arc<State>>,
    }
    let day = parse("2026-01-02");
    let by_day = [(day, State::Due(day).into())].into();
    let order = Order { id: OrderId(parse(ID)), prices: vec![Some(Decimal::TEN.into()), None], by_day };
    let by_day = "{date(2026, 1, 2): {'Due': date(2026, 1, 2)}}";
    let rules = Rules::new();
    rules
        .assert_crosses(order, &format!("{{'id': UUID('{ID}'), 'prices': [Decimal('10'), None], 'by_day': {by_day}}}"));
    assert_eq!(rules.show(std::borrow::Cow::Borrowed(&day)).unwrap(), "date(2026, 1, 2)");
}

#[test]
fn host_functions_take_and_give_them() {
    let host = Module::new("host")
        .function("tomorrow", |day: NaiveDate| day.succ_opt().ok_or("there is none"))
        .function("new_id", || parse::<Uuid>(ID));
    let py = Interpreter::builder().module(host).build().unwrap();
    let source = "import datetime, host\n\
                  assert host.tomorrow(datetime.date(2026, 1, 31)) == datetime.date(2026, 2, 1)\n\
                  assert host.new_id().version == 4\n\
                  host.tomorrow(datetime.time())";
    let error = exception(py.load("rules.py", source));
    assert!(error.is_a("TypeError") && error.message().contains("the value is a time"), "{error:?}");
}

#[test]
fn a_duration_is_a_timedelta_when_wrapped() {
    let (rules, length) = (Rules::new(), Duration::from_millis(1500));
    rules.assert_crosses(Timedelta(length), "timedelta(seconds=1, microseconds=500000)");
    rules.assert_crosses(length, "{'secs': 1, 'nanos': 500000000}");
    assert_eq!(rules.read::<Duration>("timedelta(seconds=1.5)").unwrap(), length);
    assert_eq!(rules.read::<Duration>("timedelta.max").unwrap().subsec_micros(), 999_999);
    assert_eq!(serde_json::to_value(Timedelta(length)).unwrap(), serde_json::to_value(length).unwrap());
    assert_refused(rules.read::<Duration>("timedelta(-1)"), "cannot be negative");
    assert_refused(rules.show(Timedelta(Duration::MAX)), "at most 999999999 days");
}

#[test]
fn bytes_cross_whole() {
    let rules = Rules::new();
    rules.assert_crosses(Bytes(b"abc".to_vec()), "b'abc'");
    assert_eq!(rules.show((Bytes(&b"abc"[1..]), vec![1_u8])).unwrap(), "(b'bc', [1])");
    for expression in ["b'ac'", "bytearray(b'ac')", "memoryview(b'xac')[1:]", "memoryview(b'abc')[::2]", "[97, 99]"] {
        assert_eq!(*rules.read::<Bytes>(expression).unwrap(), *b"ac");
        assert_eq!(rules.read::<Vec<u8>>(expression).unwrap(), b"ac");
        assert_eq!(rules.read::<Vec<Option<u64>>>(expression).unwrap(), [Some(97), Some(99)]);
        assert_eq!(rules.read::<[u8; 2]>(expression).unwrap(), *b"ac");
        assert_refused(rules.read::<[u8; 1]>(expression), "expected 1 items, found more");
    }
    assert_eq!(rules.read::<Vec<i8>>("memoryview(b'\\xff').cast('b')").unwrap(), [-1]);
    assert_refused(rules.read::<Bytes>("'text'"), "expected bytes");
}

#[test]
fn reading_them_keeps_the_limits() {
    let evaluate: Object = Rules::new().0.function("evaluate").unwrap();
    let read = |expression: &str| evaluate.call::<Vec<Vec<u8>>>((expression,)).memory_budget(8 << 20).run();
    assert_eq!(read("[bytes(2 << 20)]").unwrap()[0].len(), 2 << 20);
    assert!(exception(read("[bytes(2 << 20)] * 100")).is_a("MemoryError"));
    assert_timed_out(evaluate.call::<String>(("datetime(2026, 1, 2, tzinfo=Stuck())",)).timeout(MOMENT).run());
}
