//! Values in and out, through serde.

use std::collections::{BTreeMap, BTreeSet};

use pyweft::{Error, Interpreter, Object};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{exception, function, function_in};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Payment {
    Cash,
    Card(String),
    Split(u8, u8),
    Invoice { days: u8 },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Item {
    price: u32,
    note: Option<char>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Order {
    items: Vec<Item>,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(untagged)]
enum Tree {
    Leaf(f64),
    Branch(Vec<Tree>),
    Named(BTreeMap<String, Tree>),
}

struct Evaluator(Object);

impl Evaluator {
    fn new() -> Evaluator {
        let source = "import collections, dataclasses, enum, itertools, types\ndef f(text): return eval(text)";
        Evaluator(function(source))
    }

    fn eval<T: DeserializeOwned>(&self, expression: &str) -> Result<T, Error> {
        self.0.call((expression,)).memory_budget(32 << 20).run()
    }

    #[track_caller]
    fn complaint<T: DeserializeOwned + std::fmt::Debug>(&self, expression: &str) -> (String, String) {
        match self.eval::<T>(expression) {
            Err(Error::Conversion { path, reason, .. }) => (path, reason),
            other => panic!("expected a mismatch, not {other:?}"),
        }
    }
}

#[test]
fn every_shape_of_data_goes_in_and_comes_back() {
    let f = function("def f(x): return repr(x), x");
    fn check<T: Serialize + DeserializeOwned + PartialEq + std::fmt::Debug>(f: &Object, value: T, seen: &str) {
        assert_eq!(f.call::<(String, T)>((&value,)).run().unwrap(), (seen.to_owned(), value));
    }
    check(&f, ((), true, -1.5, 'é'), "(None, True, -1.5, 'é')");
    check(&f, (i64::MIN, u64::MAX, u128::MAX), &format!("({}, {}, {})", i64::MIN, u64::MAX, u128::MAX));
    check(&f, Order { items: vec![Item { price: 1, note: None }] }, "{'items': [{'price': 1, 'note': None}]}");
    check(&f, BTreeMap::from([((1, 2), BTreeSet::from([3]))]), "{(1, 2): [3]}");
    check(&f, std::ffi::CString::from(c"ab"), "b'ab'");
    let payments = vec![Payment::Cash, Payment::Card("x".into()), Payment::Split(1, 2), Payment::Invoice { days: 3 }];
    check(&f, payments, "['Cash', {'Card': 'x'}, {'Split': (1, 2)}, {'Invoice': {'days': 3}}]");
}

#[test]
fn pythons_own_shapes_are_understood() {
    let py = Evaluator::new();
    for item in [
        "types.SimpleNamespace(price=1, other=2)",
        "collections.namedtuple('I', 'note price')(None, 1)",
        "dataclasses.make_dataclass('I', ['price'])(1)",
        "types.MappingProxyType({'price': 1, 'ignored': object()})",
    ] {
        assert_eq!(py.eval::<Item>(item).unwrap(), Item { price: 1, note: None }, "{item}");
    }
    for numbers in ["{1, 2}", "range(1, 3)", "(n for n in (1, 2))", "b'\\1\\2'", "collections.deque([1, 2])"] {
        assert_eq!(py.eval::<Vec<u8>>(numbers).unwrap(), [1, 2], "{numbers}");
    }
    assert_eq!(py.eval::<Payment>("enum.Enum('P', 'Cash Card').Cash").unwrap(), Payment::Cash);
    let tree = Tree::Named([("a".to_owned(), Tree::Branch(vec![Tree::Leaf(1.0)]))].into());
    assert_eq!(py.eval::<Tree>("dataclasses.make_dataclass('I', 'a')([1])").unwrap(), tree);
}

#[test]
fn a_mismatch_names_its_path() {
    let py = Evaluator::new();
    let said = |path: &str, reason: &str| (path.to_owned(), reason.to_owned());
    let order = |item| format!("{{'items': [{{'price': 1}}, {item}]}}");
    assert_eq!(py.complaint::<Order>(&order("{'price': None}")), said("items[1].price", "expected u32, found None"));
    assert_eq!(py.complaint::<Order>(&order("{}")), said("items[1]", "missing field `price`"));
    assert_eq!(py.complaint::<BTreeMap<u8, u8>>("{7: print}").0, "[7]");
    assert_eq!(py.complaint::<(u8, u8)>("1, 2, 3"), said("", "expected 2 items, found more"));
    assert_eq!(py.complaint::<Vec<String>>("'ab'").1, "expected a sequence, found string \"ab\"");
    assert_eq!(py.complaint::<String>("'\\ud800'").1, "the str holds a surrogate");
    assert_eq!(py.complaint::<u128>("1 << 128").1, "the int needs more than 128 bits");
    let error = py.eval::<Order>(&order("{'price': -1}")).unwrap_err();
    assert_eq!(error.to_string(), "cannot convert items[1].price: invalid value: integer `-1`, expected u32");
}

#[test]
fn a_result_that_is_endless_cyclic_or_explosive_ends_in_an_error() {
    let py = Evaluator::new();
    assert_eq!(py.complaint::<Tree>("(l := [], l.append(l))[0]").1, "it nests more than 64 deep");
    assert_eq!(exception(py.eval::<Vec<u64>>("itertools.count()")).type_name(), "MemoryError");
    assert_eq!(exception(py.eval::<Vec<Vec<String>>>("[['x' * 9999] * 9999] * 9999")).type_name(), "MemoryError");
    assert_eq!(exception(py.eval::<Vec<u8>>("(1 // n for n in (1, 0))")).type_name(), "ZeroDivisionError");
}

#[test]
fn an_argument_that_cannot_be_serialised_names_its_path() {
    #[derive(Serialize)]
    struct Job {
        files: Vec<std::path::PathBuf>,
    }
    let not_text = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(b"\xff");
    let result = function("def f(x): pass").call::<()>((Job { files: vec![not_text.into()] },)).run();
    assert!(matches!(result, Err(Error::Conversion { path, .. }) if path == "files[0]"));
}

#[test]
fn handles_can_be_parts_of_values() {
    #[derive(Serialize, Deserialize)]
    struct Rule {
        name: String,
        check: Object,
    }
    let py = Interpreter::new().unwrap();
    let f = function_in(
        &py,
        "def f(rule=None): return rule['check'](20) if rule else dict(name='r', check=lambda n: n + 1)",
    );
    let rule: Rule = f.call(()).run().unwrap();
    assert_eq!(f.call::<u8>((&rule,)).run().unwrap(), 21);
}
