//! What the compiler counts is what it really allocates, and every pass can be stopped.

use std::cell::Cell;

use peak_alloc::PeakAlloc;
use pyweft_compiler::{Budget, ErrorKind, Options, Supervisor, compile, parse_to_tree};

#[global_allocator]
static ALLOCATOR: PeakAlloc = PeakAlloc;

/// What the compiler may take without asking, and some more.
const SLACK: usize = 400 << 10;

struct Ledger {
    limit: usize,
    granted: Cell<usize>,
    looks_left: Cell<usize>,
}

impl Ledger {
    fn new(limit: usize, looks: usize) -> Ledger {
        Ledger { limit, granted: 0.into(), looks_left: looks.into() }
    }
}

impl Supervisor for Ledger {
    fn grant(&self, bytes: usize) -> bool {
        let fits = self.granted.get() + bytes <= self.limit;
        self.granted.update(|granted| granted + if fits { bytes } else { 0 });
        fits
    }

    fn can_map(&self, _: usize) -> bool {
        true
    }

    fn wants_to_stop(&self) -> bool {
        self.looks_left.replace(self.looks_left.get().saturating_sub(1)) == 0
    }
}

/// Each is a start, a part that is repeated with its number in place of `#`, and an end.
const SHAPES: &[(&str, &str, &str)] = &[
    ("", "x = f(1)\n", ""),
    ("", "x;", ""),
    ("", "pass\r\n", ""),
    ("[", "x,", "]"),
    ("[", "#,", "]"),
    ("[", "'text #',", "]"),
    ("[", "(),", "]"),
    ("[", "[[x]],", "]"),
    ("[", "-x.a,", "]"),
    ("[", "f(),", "]"),
    ("[", "x[::],", "]"),
    ("[", "lambda:0,", "]"),
    ("[", "(x for x in x),", "]"),
    ("{", "k#:#,", "}"),
    ("f(", "k#=x,", ")"),
    ("x", " and x", ""),
    ("x", "<x", ""),
    ("f'", "{x=}", "'"),
    ("[", "f'{x:{y}}',", "]"),
    ("(", "'some text to join' ", ")"),
    ("'", "one literal that is long, one literal that is long, one literal that is long", "'"),
    ("", "def f#(a, b=1) -> c:\n return a\n", ""),
    ("", "class C#[T]: x: T\n", ""),
    ("", "if x: y\nelse: z\n", ""),
    ("", "try: x\nexcept y as z: x\nfinally: x\n", ""),
    ("", "with x as y: z\n", ""),
    ("", "import a#\n", ""),
    ("", "x is 1\n", ""),
    ("", "'\\d'\n", ""),
    ("match x:\n", " case [a, {'k': b}, C(c=#)]: x\n", ""),
    ("def f(", "a#,", "): pass"),
    ("def f():\n", " v# = 0\n def g(): return lambda: v#\n", ""),
    ("class LONG:\n", " def m(self): __private#\n", ""),
    ("", "x x ", ""),
    ("[", "x,", "$"),
];

fn source((start, part, end): (&str, &str, &str)) -> String {
    let parts: String = (0..4200).map(|number| part.replace('#', &number.to_string())).collect();
    format!("{}{parts}{end}", start.replace("LONG", &"C".repeat(2000)))
}

type Pass = fn(&str, &Budget<'_>) -> Option<ErrorKind>;

const PASSES: [Pass; 2] = [
    |source, budget| compile(source, &Options::default(), budget).err().map(|error| error.kind),
    |source, budget| parse_to_tree(source, &Options::default(), budget).err().map(|error| error.kind),
];

/// The outcome, and the most that was allocated at once.
fn run(pass: Pass, source: &str, ledger: &Ledger) -> (Option<ErrorKind>, usize) {
    ALLOCATOR.reset_peak_usage();
    let before = ALLOCATOR.current_usage();
    (pass(source, &Budget::new(ledger)), ALLOCATOR.peak_usage() - before)
}

/// One test, since the allocator's count is the whole process's.
#[test]
fn compiling_keeps_to_its_budget() {
    for (shape, pass) in SHAPES.iter().flat_map(|shape| PASSES.map(|pass| (shape, pass))) {
        let (source, ample) = (source(*shape), Ledger::new(usize::MAX, usize::MAX));
        let (_, peak) = run(pass, &source, &ample);
        let (granted, looks) = (ample.granted.get(), usize::MAX - ample.looks_left.get());
        assert!(peak <= granted + SLACK && granted <= 8 * peak, "{shape:?} took {peak}, and counted {granted}");

        let (outcome, peak) = run(pass, &source, &Ledger::new(granted / 2, usize::MAX));
        assert_eq!(outcome, Some(ErrorKind::OutOfMemory), "{shape:?}");
        assert!(peak <= granted / 2 + SLACK, "{shape:?} took {peak} of {}", granted / 2);

        for look in [1, 3, 4].map(|quarters| (looks * quarters / 4).checked_sub(1)).into_iter().flatten() {
            assert_eq!(run(pass, &source, &Ledger::new(usize::MAX, look)).0, Some(ErrorKind::Stopped), "{shape:?}");
        }
    }
}
