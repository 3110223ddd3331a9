//! How a form sees its instruction and its inputs. The rules that these rely on are in [`machine`](super::machine).

use std::hint::{assert_unchecked, select_unpredictable};
use std::ptr;

use pyweft_objects::Raw;
use pyweft_objects::prelude::*;

use super::op::source::{ANY, CONSTANT, INTEGER, TAKE};
use super::{Op, running};
use crate::frame::Frame;

/// An instruction of a live frame.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub pc: *const Op,
    pub frame: *const Frame,
}

impl Site {
    /// Where `frame` last recorded that it was.
    #[inline(always)]
    pub fn of(frame: &Frame) -> Site {
        Site { pc: frame.pc.get(), frame }
    }

    #[inline(always)]
    pub fn running(t: &Thread) -> Site {
        // SAFETY: forms run only while there is a frame.
        Site::of(unsafe { running(t) })
    }

    #[inline(always)]
    pub fn op<'a>(self) -> &'a Op {
        // SAFETY: the frame's code contains `pc`.
        unsafe { &*self.pc }
    }

    #[inline(always)]
    pub fn frame<'a>(self) -> &'a Frame {
        // SAFETY: a site is not used once its frame has ended.
        unsafe { &*self.frame }
    }

    #[inline(always)]
    pub fn next(self) -> Site {
        Site { pc: self.pc.wrapping_add(1), ..self }
    }

    /// Where a jump goes.
    #[inline(always)]
    pub fn target(self) -> Site {
        Site { pc: self.pc.wrapping_byte_offset(self.op().data() as isize), ..self }
    }

    /// Records in the frame that it is here. This comes before anything that can raise or call back.
    #[inline(always)]
    pub fn save(self) {
        self.frame().pc.set(self.pc);
    }

    #[inline(always)]
    pub fn place(self, register: impl Into<usize>) -> *mut Raw {
        self.frame.wrapping_add(1).cast::<Raw>().cast_mut().wrapping_add(register.into())
    }

    /// Stores what is owned or empty, and gives back what the register owned.
    #[inline(always)]
    pub fn swap(self, register: impl Into<usize>, value: Raw) -> Raw {
        // SAFETY: rule 1.
        unsafe { self.place(register).replace(value) }
    }

    /// The instruction's name or constant.
    #[inline(always)]
    pub fn fixed(self) -> Raw {
        Raw::from_word(self.op().fixed)
    }

    #[inline(always)]
    pub fn register(self, register: impl Into<usize>) -> Input {
        let place = self.place(register);
        // SAFETY: rule 1.
        Input { raw: unsafe { place.read() }, place, is_taken: false }
    }

    #[inline(always)]
    fn input(self, index: u16, declared: u8, source: u8) -> Input {
        let (place, pooled) = (self.place(index), self.frame().pool.wrapping_add(index.into()));
        // SAFETY: rule 1, and the linker gives `INTEGER` only for one.
        let raw = unsafe {
            match source {
                INTEGER => {
                    assert_unchecked(self.fixed().is_int());
                    self.fixed()
                }
                CONSTANT => pooled.read(),
                ANY => select_unpredictable(declared >= CONSTANT, pooled, place).read(),
                _ => place.read(),
            }
        };
        Input { raw, place, is_taken: if source == ANY { declared } else { source } == TAKE }
    }

    #[inline(always)]
    pub fn a(self) -> Input {
        Input { is_taken: self.op().has(Op::TAKES_A), ..self.register(self.op().a) }
    }

    #[inline(always)]
    pub fn b(self, source: u8) -> Input {
        self.input(self.op().b, self.op().b_source(), source)
    }

    #[inline(always)]
    pub fn c(self, source: u8) -> Input {
        self.input(self.op().c, self.op().c_source(), source)
    }

    /// A third input, for the few instructions that keep one in `fixed`.
    #[inline(always)]
    pub fn d(self) -> Input {
        self.input(self.op().fixed as u16, (self.op().fixed >> u16::BITS) as u8, ANY)
    }

    /// Lends a temporary to what may raise or call back, as rule 3 allows. `None` if it is empty.
    #[inline(always)]
    pub fn temporary<'a>(self, register: impl Into<usize>) -> Option<&'a Value> {
        let place = self.place(register);
        // SAFETY: rule 1, and only the frame's own instructions change a temporary.
        unsafe { (!place.read().is_empty()).then(|| &*place.cast()) }
    }

    /// Gives the inputs to what may raise or call back. `None`, having done nothing, if one is empty.
    #[inline(never)]
    pub fn operate<const N: usize, R>(
        self,
        inputs: impl FnOnce(Site) -> [Input; N],
        t: &mut Thread,
        operation: impl FnOnce([Value; N], &mut Thread) -> PyResult<R>,
    ) -> Option<PyResult<R>> {
        let inputs = inputs(self);
        if inputs.iter().any(|input| input.raw.is_empty()) {
            return None;
        }
        self.save();
        let mut values = [const { Value::NONE }; N];
        for (value, input) in values.iter_mut().zip(inputs) {
            std::mem::forget(std::mem::replace(value, input.own()?));
        }
        Some(operation(values, t))
    }
}

/// An instruction's input, uncounted. It may be empty.
#[derive(Clone, Copy)]
pub(super) struct Input {
    pub raw: Raw,
    place: *mut Raw,
    is_taken: bool,
}

impl Input {
    #[inline(always)]
    pub fn value(&self) -> Option<&Value> {
        // SAFETY: rule 2, and `Value` is the same bits.
        (!self.raw.is_empty()).then(|| unsafe { &*ptr::from_ref(&self.raw).cast() })
    }

    #[inline(always)]
    pub fn exact<'a, T: Payload>(self) -> Option<&'a T> {
        // SAFETY: rule 2.
        unsafe { self.raw.exact_payload() }
    }

    /// As `exact`, for any class whose payload is a `T`.
    #[inline(always)]
    pub fn holding<'a, T: Payload>(self) -> Option<&'a T> {
        // SAFETY: rule 2.
        unsafe { self.raw.own_payload() }
    }

    /// The class, unless the value is inline.
    #[inline(always)]
    pub fn class<'a>(self) -> Option<&'a Type> {
        // SAFETY: rule 2.
        unsafe { self.raw.object_class() }
    }

    /// Empties the register if the instruction takes it, and gives the reference that is then to be dropped.
    #[inline(always)]
    pub fn spend(self) -> Raw {
        if !self.is_taken {
            return Raw::EMPTY;
        }
        // SAFETY: rule 1.
        unsafe { self.place.replace(Raw::EMPTY) }
    }

    /// The value, taken or counted, if that needs no call. It is a form's last guard.
    #[inline(always)]
    pub fn try_own(self, t: &Thread) -> Option<Value> {
        // SAFETY: a register or the pool is counted, and the reference is ours once it is spent or retained.
        unsafe {
            if self.is_taken {
                self.spend().into_owned()
            } else {
                self.raw.try_retain(t).then(|| self.raw.into_owned())?
            }
        }
    }

    #[inline(always)]
    pub fn own(self) -> Option<Value> {
        // SAFETY: as above.
        unsafe { if self.is_taken { self.spend().into_owned() } else { self.raw.to_owned() } }
    }

    /// Undoes `own`.
    #[inline(always)]
    pub fn give_back(self, value: Value) {
        if self.is_taken {
            // SAFETY: rule 1, and `own` has emptied the register.
            unsafe { self.place.write(value.into_raw()) }
        }
    }
}
