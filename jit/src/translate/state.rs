//! What the translator knows at one point of the machine code.

use cranelift_codegen::ir::{Block, Value};
use pyweft_profile::{Kinds, Known, Shape, words};

use crate::emitter::Word;

/// Why a value stays alive, from the surest reason to the weakest. The last three are *borrowed*: not counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hold {
    /// It is inline or immortal.
    Free,
    /// It is a float that may need a box.
    Unboxed,
    /// The register has a counted reference.
    Owned,
    /// It is a constant of the code.
    Lasting,
    /// A class or a module has it. That holds until an escape or a store in a dictionary, and with threads until a drop.
    Stable,
    /// Some object or register has it. That holds until the next drop, or while a register owns the same word.
    Fragile,
}

/// A value in machine registers. With neither a word nor a float, it is only in the frame.
#[derive(Clone, Copy, PartialEq)]
pub struct Held {
    pub word: Option<Word>,
    pub float: Option<Value>,
    pub shape: Shape,
    pub hold: Hold,
}

impl Held {
    pub fn new(word: Word, shape: Shape, hold: Hold) -> Held {
        Held { word: Some(word), float: None, shape, hold: if shape.may_be_object() { hold } else { Hold::Free } }
    }

    pub fn inline(word: impl Into<Word>, kinds: Kinds) -> Held {
        Held::new(word.into(), Shape::of(kinds), Hold::Free)
    }

    pub fn empty() -> Held {
        Held::inline(words::EMPTY, Kinds::EMPTY)
    }

    pub fn known(known: Known, hold: Hold) -> Held {
        Held::new(known.word.into(), known.shape, if known.is_counted { hold } else { Hold::Free })
    }

    pub fn unboxed(number: Value) -> Held {
        Held { word: None, float: Some(number), shape: Shape::of(Kinds::FLOAT), hold: Hold::Unboxed }
    }

    pub fn is_borrowed(self) -> bool {
        self.hold > Hold::Owned
    }

    pub fn is_loaded(self) -> bool {
        self.word.is_some() || self.float.is_some()
    }

    pub fn is_same_as(self, other: Held) -> bool {
        (self.word.is_some() && self.word == other.word) || (self.float.is_some() && self.float == other.float)
    }

    /// The word of a value that is known to be no unboxed float.
    pub fn bits(self) -> Word {
        self.word.expect("the value has a word")
    }

    /// A second, uncounted reference to it.
    pub fn lent(self) -> Held {
        Held { hold: if self.hold == Hold::Owned { Hold::Fragile } else { self.hold }, ..self }
    }
}

/// What a register's place in the frame contains.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Memory {
    /// The register's value, counted.
    Current,
    /// An old value that is no object.
    Harmless,
    /// Something that must be overwritten before the interpreter looks.
    Dangling,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Register {
    pub value: Held,
    pub memory: Memory,
}

impl Register {
    pub fn in_frame(shape: Shape) -> Register {
        let hold = if shape.may_be_object() { Hold::Owned } else { Hold::Free };
        Register { value: Held { word: None, float: None, shape, hold }, memory: Memory::Current }
    }

    /// A temporary that has been taken. As in the interpreter, it may keep a stale number.
    pub fn dead() -> Register {
        Register::in_frame(Shape::of(Kinds::NON_OBJECT))
    }

    /// What the frame contains once the register has another value.
    pub fn leftover(self) -> Memory {
        match self.memory {
            Memory::Current if self.value.shape.may_be_object() => Memory::Dangling,
            Memory::Current => Memory::Harmless,
            outdated => outdated,
        }
    }
}

/// The root's frame, or that of a call that is being inlined.
#[derive(Clone)]
pub struct Frame {
    /// The frame's function comes after its registers.
    pub registers: Vec<Register>,
    /// An inlined call has no real frame until it first escapes.
    pub is_pushed: bool,
}

/// What a guard has shown about something that can change. No proof outlasts an escape or a pass of a loop.
#[derive(Clone, Copy, PartialEq)]
pub enum Proof {
    Polled,
    /// The recursion limit leaves room for every inlined call.
    Depth,
    Version(Word, u64),
    LacksDict(Word),
    SlotCount(Word, u8),
    /// The function's code has this serial number.
    Code(Word, u64),
    /// No other thread has a bias on the object.
    Secured(Word),
    /// No other thread can reach the object.
    Local(Word),
    /// The new instance's slots are empty from this one on.
    EmptyFrom(Word, u8),
    /// The owner's dictionary has this version. The owner is a module or a function, or zero for the root's function.
    DictVersion(Word, u32),
    /// The module's body runs in its globals.
    Namespace,
}

#[derive(Clone, Default)]
pub struct State {
    pub frames: Vec<Frame>,
    pub proofs: Vec<Proof>,
}

impl State {
    pub fn values(&self) -> impl Iterator<Item = Held> {
        self.frames.iter().flat_map(|frame| &frame.registers).map(|register| register.value)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Held> {
        self.frames.iter_mut().flat_map(|frame| &mut frame.registers).map(|register| &mut register.value)
    }

    pub fn pushed_count(&self) -> usize {
        self.frames.iter().take_while(|frame| frame.is_pushed).count()
    }
}

/// A way into an instruction: a block that has no last instruction yet, and the state at its end.
pub struct Edge {
    pub block: Block,
    pub state: State,
}
