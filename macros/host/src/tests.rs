//! The compile errors. `tests/host/host_classes.rs` runs what the macros accept.

use proc_macro2::TokenStream;

/// Checks that the expansion has one error, with `expected` in it, and none of the macros' own attributes.
#[track_caller]
fn assert_refused(expand: fn(TokenStream, TokenStream) -> TokenStream, source: &str, expected: &str) {
    let expansion = expand(TokenStream::new(), source.parse().unwrap()).to_string();
    let errors: Vec<_> = expansion.split("compile_error").skip(1).collect();
    assert!(errors.len() == 1 && errors[0].contains(expected), "{source} gave {expansion}");
    assert!(!["# [new", "# [default", "# [args"].iter().any(|mark| expansion.contains(mark)), "{expansion}");
}

#[test]
fn a_member_that_python_cannot_call_is_refused_with_the_reason() {
    for (member, expected) in [
        ("fn add(&mut self, #[default(1)] n: u8) {}", "take `&self`"),
        ("fn finish(self) {}", "take `&self`"),
        ("fn add<T>(&self, item: T) {}", "cannot be generic"),
        ("fn add(&self, item: impl Clone) {}", "cannot be generic"),
        ("unsafe fn add(&self) {}", "cannot be `unsafe`"),
        ("fn add(&self, items: &mut Vec<u8>) {}", "cannot be `&mut`"),
        ("fn add(&self, (a, b): (u8, u8)) {}", "needs a name"),
        ("fn send(&self, from: u8) {}", "`from` is a keyword in Python"),
        ("#[rename(\"a b\")] fn add(&self) {}", "`a b` is not a Python name"),
        ("fn add(&self, a: u8, #[rename(\"a\")] b: u8) {}", "two parameters are called `a`"),
        ("fn add(&self, #[default(1)] a: u8, b: u8) {}", "`b` comes later"),
        ("fn add(&self, #[kwargs] a: A, b: u8) {}", "must come in this order"),
        ("fn add(&self, #[args] a: A, #[args] b: A) {}", "must come in this order"),
        ("fn add(&self, #[args] #[default(1)] a: A) {}", "`#[default]` does not apply"),
        ("fn add(a: A, b: A, c: A, d: A, e: A, f: A, g: A, h: A, i: A, j: A, k: A, l: A, m: A) {}", "at most 12"),
        ("fn __enter__(&self) -> &Self { self }", "take `this: Instance<Self>`"),
        ("fn __init__(&self) {}", "mark the constructor"),
        ("fn __del__(&self) {}", "implement `Drop`"),
        ("#[new] async fn new() -> Self {}", "cannot be `async`"),
        ("#[new] fn new(&self) -> Self {}", "takes no `self`"),
        ("#[new] fn new() -> Self {} #[new] fn other() -> Self {}", "already has `__new__`"),
        ("#[getter] fn total(&self, n: u8) {}", "a getter takes only `&self`"),
        ("#[setter] fn set_total(&self) {}", "a setter takes `&self` and the value"),
        ("#[blocking] fn add(&self) {}", "`#[blocking]` does not apply"),
        ("#[getter] const N: u8 = 1;", "does not apply to a constant"),
    ] {
        assert_refused(crate::class::expand, &format!("impl Cart {{ {member} }}"), expected);
    }
}

#[test]
fn a_macro_on_the_wrong_item_says_where_it_goes() {
    assert_refused(crate::class::expand, "struct Cart;", "goes on the type's `impl` block");
    assert_refused(crate::class::expand, "impl Clone for Cart {}", "not on a trait's");
    assert_refused(crate::class::expand, "impl<T> Cart<T> {}", "cannot be generic");
    assert_refused(crate::function::expand, "struct Cart;", "goes on a function");
    assert_refused(crate::function::expand, "fn add(&self) {}", "put `#[pyweft::class]` on the `impl` block");
    assert_refused(crate::function::expand, "#[short] async fn add() {}", "`#[short]` does not apply");
}
