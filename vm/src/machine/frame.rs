//! Frames.
//!
//! Three things go by that name. A [`Frame`] is one activation: a header followed by its registers. It lies on the
//! thread's frame stack, or on the heap if it is a generator's, and never moves while it runs. A [`FrameObject`] is
//! what Python sees: it is made on demand, points at the frame, and takes the frame over when the call ends.
//!
//! Invariant: a frame is followed by its code's number of registers, each empty or owning a value; its code is
//! linked, is kept alive by its function, and contains `pc`.

use std::cell::Cell;
use std::ptr::{self, NonNull};

use pyweft_compiler::bytecode::{ConstId, Instr, Operand, Reg, Source};
use pyweft_objects::prelude::*;
use pyweft_objects::{Buffer, Copier, Interned, Raw, Tracer};

use super::Linked;
use super::dispatch::Op;
use crate::{Code, Function, Generator};

/// Where a frame's result goes.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Exit {
    /// To the caller's register `result`.
    Call,
    /// Out of the eval loop.
    Native,
    /// Nowhere: the caller's register `instance` moves to `result`.
    Initializer,
    /// To the caller's `Binary` or `InPlace`, which still has its operands. Only machine code makes such a frame.
    Operator,
    /// To the caller's `ForIter`. What is yielded goes to the register `result`.
    Loop,
    /// To the caller's `Delegate`.
    Delegate,
}

/// An [`Exit`], and the caller's registers that it uses.
#[derive(Clone, Copy)]
pub(crate) struct ReturnTo {
    pub exit: Exit,
    pub result: Reg,
    pub instance: Reg,
}

impl ReturnTo {
    pub const NATIVE: ReturnTo = ReturnTo { exit: Exit::Native, result: Reg(0), instance: Reg(0) };
}

/// A place for one value in a frame.
#[repr(transparent)]
pub struct Register(pub(super) Cell<Raw>);

impl Register {
    pub(super) const fn empty() -> Register {
        Register(Cell::new(Raw::EMPTY))
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.get().is_empty()
    }

    #[inline(always)]
    pub fn get(&self) -> Option<Value> {
        // SAFETY: a register is counted.
        unsafe { self.0.get().to_owned() }
    }

    #[inline(always)]
    pub(crate) fn replace(&self, value: Option<Value>) -> Option<Value> {
        // SAFETY: the register owned that reference.
        unsafe { self.0.replace(Raw::from_owned(value)).into_owned() }
    }

    pub(super) fn copy_with(&self, copier: &mut Copier<'_>) -> Register {
        // SAFETY: a register owns its value, or is empty.
        Register(Cell::new(unsafe { copier.copy_raw(self.0.get()) }))
    }

    #[inline(always)]
    pub(crate) fn take(&self) -> Option<Value> {
        self.replace(None)
    }

    #[inline(always)]
    pub(crate) fn set(&self, value: impl Into<Value>) {
        self.replace(Some(value.into()));
    }

    #[inline(always)]
    pub(crate) fn clear(&self) {
        self.take();
    }
}

#[repr(C)]
pub struct Frame {
    pub(super) caller: Cell<*const Frame>,
    /// The instruction that is running, or at which a generator is suspended.
    pub(super) pc: Cell<*const Op>,
    /// The code's constants.
    pub(super) pool: *const Raw,
    pub(super) code: Raw,
    pub(super) function: Raw,
    /// Uncounted: whoever resumes a generator keeps it alive.
    pub(super) generator: Cell<Raw>,
    /// The `FrameObject`, once there is one.
    pub(super) object: Register,
    /// The mapping that a module or class body runs in.
    pub namespace: Register,
    pub(super) register_count: u16,
    /// This and the next two are the frame's [`ReturnTo`].
    pub(super) result: Cell<u16>,
    pub(super) instance: Cell<u16>,
    pub(super) exit: Cell<Exit>,
    /// `STARTS_CHUNK` and `DISTURBED`.
    pub(super) flags: Cell<u8>,
    /// Where an exception last arose in this frame.
    pub(crate) origin: Cell<u32>,
    /// For tracing: the instruction that ran before this one.
    pub previous: Cell<u32>,
}

impl Frame {
    pub(super) const STARTS_CHUNK: u8 = 1;
    pub(super) const DISTURBED: u8 = 2;

    /// Tells any compiled code that is running the frame to leave it to the interpreter. Call it after writing one of
    /// its variables, or setting a hook.
    pub(crate) fn disturb(&self) {
        self.flags.set(self.flags.get() | Frame::DISTURBED);
    }

    #[inline(always)]
    pub(super) const fn size(register_count: u16) -> usize {
        size_of::<Frame>() + 8 * register_count as usize
    }

    /// Writes the header, and leaves the registers to the caller.
    ///
    /// # Safety
    /// `place` must have room for the frame, and `linked` must be of `code`, which `function` has or has had.
    #[inline(always)]
    pub(super) unsafe fn write(
        place: *mut Frame,
        function: Ref<Function>,
        code: Raw,
        linked: &Linked,
        starts_chunk: bool,
    ) {
        let frame = Frame {
            caller: Cell::new(ptr::null()),
            pc: Cell::new(linked.ops.as_ptr()),
            pool: linked.pool.as_ptr().cast(),
            code,
            function: function.into_value().into_raw(),
            generator: Cell::new(Raw::EMPTY),
            object: Register::empty(),
            namespace: Register::empty(),
            register_count: linked.register_count,
            result: Cell::new(0),
            instance: Cell::new(0),
            exit: Cell::new(Exit::Call),
            flags: Cell::new(if starts_chunk { Frame::STARTS_CHUNK } else { 0 }),
            origin: Cell::new(0),
            previous: Cell::new(0),
        };
        // SAFETY: the caller's promise.
        unsafe { place.write(frame) }
    }

    #[inline(always)]
    pub(super) fn return_to(&self, to: ReturnTo) {
        self.exit.set(to.exit);
        self.result.set(to.result.0);
        self.instance.set(to.instance.0);
    }

    #[inline(always)]
    pub(super) fn first_register(&self) -> *mut Raw {
        ptr::from_ref(self).wrapping_add(1).cast_mut().cast()
    }

    #[inline(always)]
    pub fn registers(&self) -> &[Register] {
        let first = ptr::with_exposed_provenance(ptr::from_ref(self).expose_provenance() + size_of::<Frame>());
        // SAFETY: the module's invariant.
        unsafe { std::slice::from_raw_parts(first, usize::from(self.register_count)) }
    }

    #[inline(always)]
    pub fn register(&self, register: Reg) -> &Register {
        &self.registers()[register.index()]
    }

    #[inline(always)]
    pub fn code(&self) -> &Ref<Code> {
        // SAFETY: the bits are those of a `Ref<Code>` that the function keeps alive.
        unsafe { &*ptr::from_ref(&self.code).cast() }
    }

    #[inline(always)]
    pub fn function(&self) -> &Ref<Function> {
        // SAFETY: the bits are those of a `Ref<Function>` that the frame owns.
        unsafe { &*ptr::from_ref(&self.function).cast() }
    }

    #[inline(always)]
    pub(crate) fn linked(&self) -> &Linked {
        // SAFETY: the module's invariant.
        unsafe { self.code().linked.get().unwrap_unchecked() }
    }

    #[inline(always)]
    pub(crate) fn constant(&self, id: ConstId) -> &Value {
        // SAFETY: a constant's entry never changes and is not empty, and the code keeps the constant alive.
        unsafe { &*ptr::from_ref(&self.linked().pool[..self.linked().constant_count][id.0 as usize]).cast() }
    }

    /// Lends a run of temporaries, none of which may be empty, while `body` runs.
    #[inline]
    pub(crate) fn lend<R>(&self, first: Reg, count: usize, body: impl FnOnce(&[Value]) -> PyResult<R>) -> PyResult<R> {
        let run = &self.registers()[first.index()..first.index() + count];
        if run.iter().any(Register::is_empty) {
            return Err(crate::general::malformed());
        }
        // SAFETY: each holds a value, and only the frame's own instructions change a temporary.
        let result = body(unsafe { std::slice::from_raw_parts(run.as_ptr().cast(), count) });
        run.iter().for_each(Register::clear);
        result
    }

    /// An operand's value, which stays where it is.
    pub fn peek_operand(&self, operand: Operand) -> Option<Value> {
        match operand.source() {
            Source::Keep(register) | Source::Take(register) => self.register(register).get(),
            Source::Const(id) => Some(self.constant(id).clone()),
        }
    }

    /// The names of the variables, which are the first registers.
    pub fn local_names(&self) -> &[Interned] {
        self.linked().local_names()
    }

    /// The index of the running instruction.
    #[inline(always)]
    pub fn position(&self) -> u32 {
        // SAFETY: the module's invariant.
        unsafe { self.pc.get().offset_from_unsigned(self.linked().ops.as_ptr()) as u32 }
    }

    #[inline(always)]
    pub(crate) fn set_position(&self, position: u32) {
        self.pc.set(self.linked().ops.as_ptr().wrapping_add(self.linked().ops[..=position as usize].len() - 1));
    }

    #[inline(always)]
    pub fn instruction(&self) -> &Instr {
        &self.code().bytecode().instructions[self.position() as usize]
    }

    pub fn line(&self) -> Option<u32> {
        self.code().line_at(self.position())
    }

    #[inline(always)]
    pub fn caller(&self) -> Option<&Frame> {
        // SAFETY: it is set only while this frame runs, and its caller outlasts that.
        unsafe { self.caller.get().as_ref() }
    }

    /// This frame and its callers.
    pub fn stack(&self) -> impl Iterator<Item = &Frame> {
        std::iter::successors(Some(self), |frame| frame.caller())
    }

    /// The generator whose frame this is, unless that is being destroyed.
    pub fn generator(&self) -> Option<Ref<Generator>> {
        // SAFETY: a generator clears this before it lets go of its frame.
        unsafe { self.generator.get().revive() }?.into_ref().ok()
    }

    /// The innermost frame of a thread, which may be one that is held.
    #[inline(always)]
    pub fn top(t: &Thread) -> Option<&Frame> {
        // SAFETY: frames are pushed and popped only through `&mut Thread`.
        unsafe { t.frames.current().cast::<Frame>().as_ref() }
    }

    /// Lends the frame `depth` levels up together with the thread. It outlasts whatever `body` calls.
    pub fn with_caller<R>(depth: usize, t: &mut Thread, body: impl FnOnce(Option<&Frame>, &mut Thread) -> R) -> R {
        let frame = Frame::top(t).and_then(|top| top.stack().nth(depth)).map(ptr::from_ref);
        // SAFETY: an eval loop that `body` starts pops only the frames that it pushes.
        body(frame.map(|frame| unsafe { &*frame }), t)
    }

    /// The globals of the frame `depth` levels up.
    pub fn globals(depth: usize, t: &mut Thread) -> Option<Ref<Dict>> {
        Some(Frame::top(t)?.stack().nth(depth)?.function().globals.clone())
    }

    /// Shows the values that the frame owns.
    pub(super) fn trace(&self, tracer: &mut Tracer<'_>) {
        self.function().trace(tracer);
        for register in [&self.object, &self.namespace].into_iter().chain(self.registers()) {
            // SAFETY: a register owns its value.
            unsafe { tracer.visit(register.0.get()) };
        }
    }

    /// Publishes the values that the frame owns. A long string that only the frame holds stays local, so that `+=` can
    /// still grow it in place. It passes from thread to thread with the frame.
    #[inline(always)]
    pub(super) fn publish(&self, t: &Thread) {
        self.function().as_value().publish(t);
        let publish = |register: &Register| {
            // SAFETY: a register owns its value, and publishing drops nothing.
            let value = register.0.get().is_object().then(|| unsafe { register.0.get().borrow() });
            value.filter(|value| !Str::can_grow(value)).inspect(|value| value.publish(t));
        };
        [&self.object, &self.namespace].into_iter().for_each(publish);
        self.registers().iter().for_each(publish);
    }

    /// Drops all that the frame owns.
    ///
    /// # Safety
    /// The frame must not be used again.
    #[inline(always)]
    pub(super) unsafe fn release(&self) {
        // SAFETY: the frame owned each of these references.
        unsafe {
            self.registers().iter().rev().for_each(|register| register.0.get().release());
            self.namespace.0.get().release();
            self.function.release();
        }
    }
}

/// Owns a frame on the heap.
pub(crate) struct HeapFrame(NonNull<Frame>);

impl HeapFrame {
    /// A frame with empty registers.
    ///
    /// # Safety
    /// `linked` must be of `code`, which must outlive the frame.
    #[inline(always)]
    pub(super) unsafe fn new(function: Ref<Function>, code: Raw, linked: &Linked) -> PyResult<HeapFrame> {
        let place = Buffer::allocate_zeroed(Frame::size(linked.register_count))?.cast::<Frame>();
        // SAFETY: there is room, and zeroes are empty registers.
        unsafe { Frame::write(place.as_ptr(), function, code, linked, false) };
        Ok(HeapFrame(place))
    }

    /// A copy of a frame that is not running. It has no frame object, and belongs to no generator yet.
    pub(super) fn copy_of(frame: &Frame, copier: &mut Copier<'_>) -> Copied<HeapFrame> {
        let (code, function) = (copier.share(frame.code()), frame.function().copy_with(copier)?);
        let place = Buffer::insist(Frame::size(frame.register_count)).cast::<Frame>();
        // SAFETY: there is room, and zeroes are empty registers. The function's copy has or has had the same code.
        unsafe { Frame::write(place.as_ptr(), function, code.as_value().raw(), frame.linked(), false) };
        let copy = HeapFrame(place);
        copy.pc.set(frame.pc.get());
        copy.origin.set(frame.origin.get());
        copy.previous.set(frame.previous.get());
        let originals = [&frame.namespace].into_iter().chain(frame.registers());
        for (register, original) in [&copy.namespace].into_iter().chain(copy.registers()).zip(originals) {
            register.0.set(original.copy_with(copier).0.get());
        }
        Ok(copy)
    }

    pub(super) fn into_pointer(self) -> *mut Frame {
        std::mem::ManuallyDrop::new(self).0.as_ptr()
    }

    /// # Safety
    /// The pointer must be null or come from `into_pointer`, and its owner gives it up.
    pub(super) unsafe fn from_pointer(frame: *mut Frame) -> Option<HeapFrame> {
        NonNull::new(frame).map(HeapFrame)
    }
}

impl std::ops::Deref for HeapFrame {
    type Target = Frame;

    #[inline(always)]
    fn deref(&self) -> &Frame {
        // SAFETY: it is owned.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for HeapFrame {
    fn drop(&mut self) {
        // SAFETY: it is owned, and was allocated with this size.
        unsafe {
            self.release();
            drop(Buffer::from_parts(self.0.cast(), Frame::size(self.register_count)));
        }
    }
}
