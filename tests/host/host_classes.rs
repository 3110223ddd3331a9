//! Classes and functions that the attribute macros declare.

use std::collections::BTreeMap;
use std::num::ParseIntError;
use std::sync::Mutex;

use pyweft::{Exception, Instance, Interpreter, Module, Object};
use serde::Deserialize;

use crate::function_in;
use crate::functions::{assert_gives, with};

type Result<T, E = Exception> = std::result::Result<T, E>;

struct Basket {
    owner: String,
    prices: Mutex<Vec<u32>>,
}

#[derive(Deserialize)]
struct Coupon {
    cents: u32,
}

/// Holds prices.
#[pyweft::class(name = "Cart")]
impl Basket {
    /// The most that one holds.
    const LIMIT: usize = 3;
    #[skip]
    const SECRET: u32 = 7;

    /// It starts with `prices`.
    #[new]
    fn new(#[default("nobody")] owner: &str, #[args] prices: Vec<u32>) -> Result<Self> {
        if prices.len() > Self::LIMIT {
            return Err(Exception::new("ValueError", "too many"));
        }
        Ok(Basket { owner: owner.to_owned(), prices: Mutex::new(prices) })
    }

    /// Adds a price.
    ///
    ///   Indented.
    fn add(&self, #[positional_only] cents: u32, #[default(1)] count: usize, coupon: Option<&Coupon>) {
        self.prices.lock().unwrap().extend(vec![cents - coupon.map_or(0, |it| it.cents); count]);
    }

    #[getter]
    fn owner(&self) -> &str {
        &self.owner
    }

    /// The prices so far.
    #[getter]
    fn get_prices(&self) -> Vec<u32> {
        self.prices.lock().unwrap().clone()
    }

    #[setter]
    fn set_prices(&self, prices: &[u32]) {
        *self.prices.lock().unwrap() = prices.to_vec();
    }

    fn parse(text: &str) -> Result<Basket, ParseIntError> {
        Ok(Basket::of(vec![text.parse()?]))
    }

    fn split(&self) -> Vec<Self> {
        self.get_prices().into_iter().map(|price| Basket::of(vec![price])).collect()
    }

    #[rename("find")]
    #[returns("Cart | None")]
    fn r#where(&self, #[annotation("Callable[[int], bool]")] test: Object) -> Result<Option<Self>, pyweft::Error> {
        let first = self.get_prices()[0];
        Ok(test.call::<bool>((first,)).run()?.then(|| Basket::of(vec![first])))
    }

    async fn total(
        &self,
        #[keyword_only]
        #[rename("from_")]
        from: Option<usize>,
    ) -> u32 {
        tokio::task::yield_now().await;
        self.get_prices()[from.unwrap_or(0)..].iter().sum()
    }

    #[blocking]
    async fn greet(&self) -> &str {
        &self.owner
    }

    async fn fetch(cents: u32) -> Self {
        Basket::of(vec![cents])
    }

    #[blocking]
    async fn fetch_now(cents: u32) -> Self {
        Basket::of(vec![cents])
    }

    #[skip]
    fn of(prices: Vec<u32>) -> Self {
        Basket { owner: Self::SECRET.to_string(), prices: Mutex::new(prices) }
    }

    #[cfg(any())]
    fn absent(&self) {}

    fn __repr__(&self) -> String {
        format!("Cart{:?}", self.get_prices())
    }

    fn __len__(&self) -> usize {
        self.get_prices().len()
    }

    fn __eq__(&self, other: &Self) -> bool {
        self.get_prices() == other.get_prices()
    }

    fn __add__(&self, other: &Basket) -> Self {
        Basket::of([self.get_prices(), other.get_prices()].concat())
    }

    fn __iter__(this: Instance<Self>) -> Instance<Self> {
        this
    }

    fn __next__(&self) -> Option<u32> {
        self.prices.lock().unwrap().pop()
    }

    fn __aiter__(this: Instance<Self>) -> Instance<Self> {
        this
    }

    async fn __anext__(&self) -> Result<Option<Self>> {
        Ok(self.__next__().map(|price| Basket::of(vec![price])))
    }

    async fn __aenter__(this: Instance<Self>) -> Instance<Self> {
        this
    }

    async fn __aexit__(&self, #[args] _error: Vec<Object>) {
        self.set_prices(&[]);
    }
}

/// Joins words.
#[pyweft::function]
#[short]
fn join(#[args] words: Vec<String>, #[default(", ")] separator: &str, #[kwargs] more: BTreeMap<String, u8>) -> String {
    words.into_iter().chain(more.into_keys()).collect::<Vec<_>>().join(separator)
}

#[pyweft::function(name = "first")]
fn first_word(text: &str) -> Option<&str> {
    text.split_whitespace().next()
}

#[pyweft::function]
async fn owner_of(cart: Instance<Basket>) -> impl serde::Serialize {
    cart.owner.clone()
}

fn module() -> Module {
    Module::new("host").class(Basket::class()).add::<join>().add::<first_word>().add::<owner_of>()
}

fn shop() -> Interpreter {
    with(module())
}

#[test]
fn an_impl_block_gives_a_constructor_methods_and_attributes() {
    assert_gives(
        &shop(),
        &[
            ("Cart().owner, Cart(owner='me').owner, Cart('me', 1, 2), Cart.LIMIT", "('nobody', 'me', Cart[1, 2], 3)"),
            ("Cart('me', 1, 2, 3, 4)", "ValueError: too many"),
            ("(c := Cart()).add(5) or c.add(7, count=2, coupon={'cents': 1}) or c.prices", "[5, 6, 6]"),
            ("setattr(c := Cart(), 'prices', (1, 2)) or c.split()", "[Cart[1], Cart[2]]"),
            ("Cart.parse('4').find(bool), Cart().parse(text='0').find(bool)", "(Cart[4], None)"),
            ("Cart.parse('x')", "RuntimeError: invalid digit found in string"),
            ("Cart('me').greet(), Cart.fetch_now(3)", "('me', Cart[3])"),
            ("[name for name in ('of', 'SECRET', 'absent', 'new', 'where') if hasattr(Cart, name)]", "[]"),
            (
                "Cart().add(cents=1)",
                "TypeError: Cart.add() got some positional-only arguments passed as keyword arguments: 'cents'",
            ),
            ("Cart.__doc__", "'Holds prices.\\n\\nIt starts with `prices`.'"),
            ("Cart.add.__doc__, Cart.prices.__doc__", "('Adds a price.\\n\\n  Indented.', 'The prices so far.')"),
        ],
    );
}

#[test]
fn special_methods_act_as_in_python() {
    assert_gives(
        &shop(),
        &[
            ("len(c := Cart('me', 1) + Cart('me', 2)), iter(c) is c, list(c), bool(c)", "(2, True, [2, 1], False)"),
            (
                "Cart() == Cart(), Cart() != Cart('me', 1), Cart() == None, Cart() in [1, 'a']",
                "(True, True, False, False)",
            ),
            ("Cart() + 1", "TypeError: unsupported operand type(s) for +: 'Cart' and 'int'"),
        ],
    );
}

#[test]
fn an_async_fn_is_awaited() {
    let source = "
from host import *
async def f():
    async with (cart := await Cart.fetch(5) + Cart('me', 1, 2)) as same:
        seen = [same is cart, await cart.total(), await cart.total(from_=1), await owner_of(cart)]
    return repr([*seen, cart, [part async for part in Cart('me', 1, 2)]])";
    let given = crate::block_on(function_in(&shop(), source).call::<String>(())).unwrap();
    assert_eq!(given, "[True, 8, 3, '7', Cart[], [Cart[2], Cart[1]]]");
}

#[test]
fn a_free_function_is_declared_too_and_stays_a_rust_function() {
    assert_gives(
        &shop(),
        &[(
            "join('a', 'b'), join('a', separator='-', z=1), first(text=' a b'), join.__doc__",
            "('a, b', 'a-z', 'a', 'Joins words.')",
        )],
    );
    assert_eq!(first_word("a b"), Some("a"));
}

#[test]
fn the_stub_has_the_rust_names_and_types() {
    assert_eq!(module().stub().unwrap(), include_str!("stubs/cart.pyi"));
}
