//! No source overflows a small stack, or the registers.

use pyweft_compiler::{ErrorKind, Options, compile};

fn outcome(source: String) -> Result<(), ErrorKind> {
    let run = move || {
        compile(&source, &Options::default(), &Default::default())
            .map(|it| it.code.verify().unwrap())
            .map_err(|it| it.kind)
    };
    std::thread::Builder::new().stack_size(128 << 10).spawn(run).unwrap().join().unwrap()
}

#[test]
fn long_chains_compile_or_are_refused() {
    let chains = [
        ("a", "+a", ""),
        ("a", ".b", ""),
        ("a", "()", ""),
        ("", "-", "a"),
        ("", "a if b else ", "c"),
        ("", "a**", "a"),
    ];
    for (start, link, end) in chains.into_iter().chain([("if a: b\n", "elif a: b\n", "")]) {
        assert_eq!(outcome(format!("{start}{}{end}", link.repeat(3900))), Ok(()), "{link}");
        // As in CPython, a chain that nests to the right may be too much for the parser, before any tree is too deep.
        let refusal = outcome(format!("{start}{}{end}", link.repeat(100_000)));
        assert!(matches!(refusal, Err(ErrorKind::TooDeep | ErrorKind::TooComplex)), "{link}");
        assert!(outcome(format!("{start}{}{end} $", link.repeat(100_000))).is_err(), "{link}");
    }
    assert_eq!(outcome(format!("{}a", "lambda:".repeat(240))), Ok(()));
    assert_eq!(outcome(format!("{}a", "lambda:".repeat(3900))), Err(ErrorKind::TooDeep));
}

#[test]
fn brackets_nest_two_hundred_deep() {
    let nested = |open: &str, close: &str, depth| format!("{}a{}", open.repeat(depth), close.repeat(depth));
    assert_eq!(outcome(nested("(", ")", 200)), Ok(()));
    assert_eq!(outcome(nested("(", ")", 100_000)), Err(ErrorKind::Syntax));
    assert_eq!(outcome(nested("[*", "]", 199) + " $"), Err(ErrorKind::Syntax));
}

#[test]
fn huge_literals_need_few_registers() {
    for (open, item, close) in [("[", "a,", "]"), ("f(", "a,", ")"), ("{", "a:a,", "}"), ("f'", "{a}", "'")] {
        assert_eq!(outcome(format!("{open}{}{close}", item.repeat(70_000))), Ok(()));
    }
}

#[test]
fn too_many_variables_are_refused() {
    let body: String = (0..70_000).map(|index| format!(" v{index} = [w for w in v]\n")).collect();
    assert_eq!(outcome(format!("def f():\n{body}")), Err(ErrorKind::Syntax));
}

#[test]
fn copies_of_finally_bodies_are_bounded() {
    let nested = |depth: usize| {
        let heads: String = (0..depth).map(|level| format!("{0}try: a\n{0}finally:\n", " ".repeat(level))).collect();
        format!("{heads}{}{}", " ".repeat(depth), "a;".repeat(1000))
    };
    assert_eq!(outcome(nested(3)), Ok(()));
    assert_eq!(outcome(nested(19)), Err(ErrorKind::TooComplex));
}
