//! Named parameters, docstrings, signatures and stubs.

use std::collections::{BTreeMap, HashMap};

use pyweft::{Class, Exception, Instance, Interpreter, Module, Object};
use serde::{Deserialize, Serialize};

use crate::functions::{assert_gives, with};
use crate::{exception, function_in};

#[derive(Deserialize, Serialize)]
enum Rounding {
    Down,
    Up,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Style {
    #[serde(default)]
    loud: bool,
}

struct Cart(String);

fn shop() -> Module {
    let cart = Class::new("Cart(owner='nobody')")
        .doc("Holds items.")
        .constructor(Cart)
        .method("add(self, item, /, count=1)", |_: &Cart, item: String, count: usize| vec![item; count])
        .doc("Adds an item.")
        .static_method("load(id)", |id: u8| Instance::new(Cart(id.to_string())))
        .coroutine_method("save()", async |_: Instance<Cart>| ())
        .getter("owner", |cart: &Cart| cart.0.clone())
        .doc("Who pays.")
        .setter("owner", |_: &Cart, _: Option<String>| ())
        .value("LIMIT", 10);
    Module::new("host")
        .doc("A \"shop\", with \\ and \"\"\" in its\n\ndocstring: \"")
        .value("RATES", BTreeMap::from([("EUR", 1.0)]))
        .exception("Refused", "ValueError")
        .exception("Closed", "host.Refused")
        .doc("Come back later.")
        .function("price(item, quantity=1, *, rounding=...)", |item: String, quantity: i8, rounding: Rounding| {
            Ok::<_, Exception>((item, quantity, rounding))
        })
        .default_value("rounding", Rounding::Up)
        .doc("The price.")
        .short_function("total(*prices, **extras)", |prices: Vec<u8>, extras: HashMap<String, u8>| {
            prices.iter().chain(extras.values()).sum::<u8>()
        })
        .async_function("find(test: Callable[[str], bool]) -> decimal.Decimal", async |test: Object| test)
        .function("say", |text: String, style: Style| if style.loud { text.to_uppercase() } else { text })
        .function("pad", |bytes: [u8; 2], _: Option<u8>| bytes)
        .class(cart)
}

#[test]
fn arguments_go_by_position_or_name_and_have_defaults() {
    assert_gives(
        &with(shop()),
        &[
            ("price('tea'), price('tea', 2)", "(('tea', 1, 'Up'), ('tea', 2, 'Up'))"),
            ("price(rounding='Down', quantity=3, item='tea')", "('tea', 3, 'Down')"),
            ("total(), total(1, 2), total(1, prices=2, extras=4)", "(0, 3, 7)"),
            ("Cart().owner, Cart('me').owner, Cart(owner='you').owner", "('nobody', 'me', 'you')"),
            ("Cart().add('a'), Cart.add(Cart(), 'a', count=2), Cart().load(id=7).owner", "(['a'], ['a', 'a'], '7')"),
            ("find(test=5), Cart.LIMIT", "(5, 10)"),
            ("price('tea', 'two')", "TypeError: price() argument 'quantity': expected i8, found string \"two\""),
            ("total(1, a=None)", "TypeError: total() argument 'extras' at a: expected u8, found None"),
            (
                "Cart.save(1)",
                "TypeError: Cart.save() argument 'self': expected an instance of a host class, found 'int'",
            ),
            ("Cart.add()", "TypeError: Cart.add() needs an instance"),
            ("Cart(1, 2)", "TypeError: Cart() takes from 0 to 1 positional arguments but 2 were given"),
        ],
    );
}

#[test]
fn literal_defaults_are_fresh_in_every_call() {
    let header = "f(a=[-1, (2.5, b'x')], b={'é': None}, c=-100000000000000000000, d=True)";
    let py = with(Module::new("host").function(header, |a: Object, b: Object, c: i128, d: bool| (a, b, c, d)));
    let expected = "([-1, (2.5, b'x')], {'é': None}, -100000000000000000000, True)";
    assert_gives(&py, &[("host.f()[0].clear() or host.f()", expected)]);
}

/// Makes every small call of a host function and of a `def` with the same parameters.
#[test]
fn right_and_wrong_calls_end_as_they_do_for_a_def() {
    const COMPARE: &str = "
import host, itertools
def outcome(function, args, names):
    try: return function(*args, **dict.fromkeys(names, 9))
    except TypeError as error: return str(error)
def f(parameters):
    result = 'return alpha, b, c, d'
    exec(f'def g({parameters}): {result}\\nclass C:\\n def g(self, {parameters}): {result}', made := {})
    for ours, python in (host.g, made['g']), (host.C().g, made['C']().g):
        for count, size in itertools.product(range(6), range(4)):
            for names in itertools.permutations(['alpha', 'b', 'c', 'd', 'alpho'], size):
                outcomes = [outcome(function, range(count), names) for function in (ours, python)]
                assert outcomes[0] == outcomes[1], (parameters, count, names, outcomes)
";
    for parameters in [
        "alpha, b, c, d",
        "alpha, b, /, c=1, d=2",
        "alpha, b=1, *, c, d=2",
        "*, alpha, b, c, d",
        "alpha, /, *b, c=1, **d",
        "alpha, b=1, /, c=2, **d",
    ] {
        let header = format!("g({parameters})");
        let method = |_: &(), a: Object, b: Object, c: Object, d: Object| (a, b, c, d);
        let class = Class::new("C").constructor(|| ()).method(&header, method);
        let py = with(Module::new("host").function(&header, move |a, b, c, d| method(&(), a, b, c, d)).class(class));
        function_in(&py, COMPARE).call::<()>((parameters,)).run().unwrap();
    }
}

#[test]
fn inspect_and_help_describe_host_members() {
    let py = with(shop().value("inspect", ()).value("pickle", ()));
    py.load("setup.py", "import host, inspect, pickle\nhost.inspect, host.pickle = inspect, pickle").unwrap();
    assert_gives(
        &py,
        &[
            (
                "inspect.signature(price)",
                "<Signature (item: 'str', quantity: 'int' = 1, *, rounding: 'Any' = 'Up') -> 'tuple[str, int, Any]'>",
            ),
            ("inspect.signature(Cart)", "<Signature (owner: 'str' = 'nobody')>"),
            ("inspect.signature(Cart().add)", "<Signature (item: 'str', /, count: 'int' = 1) -> 'list[str]'>"),
            ("inspect.signature(Cart.load)", "<Signature (id: 'int') -> 'Cart'>"),
            (
                "price.__doc__, price.__module__, price.__qualname__, total.__doc__",
                "('The price.', 'host', 'price', None)",
            ),
            ("Cart.__doc__, Cart.owner.__doc__, Closed.__doc__", "('Holds items.', 'Who pays.', 'Come back later.')"),
            ("[inspect.iscoroutinefunction(it) for it in (Cart().save, find, price)]", "[True, False, False]"),
            ("[pickle.loads(pickle.dumps(it)) is it for it in (price, Cart.add, Cart.load)]", "[True, True, True]"),
        ],
    );

    let output = pyweft::Capture::new(1 << 16);
    function_in(&py, "import host, pydoc\ndef f(): pydoc.help(host)").call::<()>(()).stdout(&output).run().unwrap();
    let help = output.text();
    for line in
        ["A \"shop\"", "total(*prices: int, **extras: int) -> int", "async save(self, /) -> None", "Adds an item."]
    {
        assert!(help.contains(line), "no {line} in {help}");
    }
}

#[test]
fn a_mistake_in_a_signature_fails_the_build_and_the_stub() {
    let one = |header: &str| Module::new("host").function(header, |n: u8| n);
    for (module, expected) in [
        (one("f(a, b)"), "f: 2 parameters are named, but the Rust function has 1"),
        (one("f(a"), "f: '(' was never closed"),
        (one("f(a, a)"), "f: two parameters are called 'a'"),
        (one("f(a): pass\ndef g()"), "f: it is not the header of one function"),
        (one("f(a=...)"), "f: 'a=...' needs a call of default_value"),
        (one("f(a)").default_value("a", 1), "f: default_value needs a parameter that is written 'a=...'"),
        (one("f(a=g())"), "f: the default of 'a' is not a plain literal: write 'a=...', and call default_value"),
        (one("f").class(Class::<u8>::new("C(a)")), "C: there are parameters, but no constructor"),
        (
            one("f").class(Class::new("C").method("m(a, b)", |_: &u8| ())),
            "C.m: 2 parameters are named, but the Rust function has 0",
        ),
    ] {
        let expected = format!("TypeError: in host.{expected}");
        assert_eq!(module.stub().unwrap_err().to_string(), expected);
        assert_eq!(exception(Interpreter::builder().module(module).build()).to_string(), expected);
    }
}

/// CI runs mypy on the files.
#[test]
fn a_stub_has_every_member_with_its_types() {
    assert_eq!(shop().stub().unwrap(), include_str!("stubs/shop.pyi"));
    let check = "import ast, inspect, host\ndef f(stub): assert ast.get_docstring(ast.parse(stub)) == host.__doc__";
    function_in(&with(shop()), check).call::<()>((shop().stub().unwrap(),)).run().unwrap();
}

#[test]
fn a_stub_is_not_confused_by_members_that_are_named_like_types() {
    let store = Class::new("Store")
        .method("list()", |_: &u8| vec![1])
        .method("__eq__(other)", |_: &u8, _: Instance<u8>| true)
        .getter("property", |_: &u8| 'p')
        .setter("secret", |_: &u8, _: (u8, f32)| ());
    let module = Module::new("host")
        .class(store)
        .class(Class::<u16>::new("Any"))
        .function("datetime(self, day: datetime.date, mode: Literal['int'])", |_: Style, _: Object, _: String| ())
        .function("not a name", || ())
        .function("twice", || 1)
        .function("twice", || Some(Box::new("replaced")));
    assert_eq!(module.stub().unwrap(), include_str!("stubs/shadows.pyi"));
}

#[test]
fn a_stub_names_the_standard_classes() {
    let due = |day: chrono::NaiveDate, _: uuid::Uuid, cents: rust_decimal::Decimal| (day, cents, time::Duration::DAY);
    let expected = "def due(day: datetime.date, id: uuid.UUID, cents: decimal.Decimal) \
        -> tuple[datetime.date, decimal.Decimal, datetime.timedelta]: ...\n";
    let stub = Module::new("host").function("due(day, id, cents)", due).stub().unwrap();
    assert_eq!(stub, format!("import datetime\nimport decimal\nimport uuid\n\n{expected}"));
}
