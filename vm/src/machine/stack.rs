//! A thread's frame stack: a list of chunks, so that frames never move and deep recursion needs no native stack.

use std::mem::MaybeUninit;
use std::ptr;

use pyweft_objects::Raw;
use pyweft_objects::prelude::*;

use super::{Exit, Frame, HeapFrame, Linked, ReturnTo};
use crate::{Code, Function};

const FIRST_CHUNK_WORDS: usize = 2 << 10;
const LARGEST_CHUNK_WORDS: usize = 128 << 10;
/// Registers are emptied this many at a time, so each chunk goes on that far past its limit.
const STRIDE: usize = 8;
/// The frames of calls that compiled code has inlined may lie past the limit too.
const SPARE_WORDS: usize = STRIDE + pyweft_profile::INLINED_FRAME_BYTES / 8;

struct Chunk {
    memory: Vec<MaybeUninit<usize>>,
    _charge: memory::Charge,
    /// The top and limit of the chunk before.
    outer: (*mut u8, *mut u8),
}

#[derive(Default)]
struct Chunks {
    all: Vec<Chunk>,
    in_use: usize,
}

/// Moves the top to a chunk with room for `size` bytes, and says whether there is an earlier one to come back to.
#[cold]
fn start_chunk(size: usize, t: &mut Thread) -> PyResult<bool> {
    let outer = t.frames.room();
    let chunks = t.lasting_local::<Chunks>();
    let words = (FIRST_CHUNK_WORDS << chunks.in_use.min(16)).min(LARGEST_CHUNK_WORDS).max(size / 8 + SPARE_WORDS);
    if chunks.all.get(chunks.in_use).is_none_or(|spare| spare.memory.capacity() < words) {
        chunks.all.truncate(chunks.in_use);
        chunks.all.push(Chunk { memory: memory::with_capacity(words)?, _charge: memory::Charge::of(words * 8), outer });
    }
    let chunk = &mut chunks.all[chunks.in_use];
    chunk.outer = outer;
    let range = chunk.memory.spare_capacity_mut().as_mut_ptr_range();
    chunks.in_use += 1;
    // SAFETY: the chunk was not in use.
    unsafe { t.frames.set_room((range.start.cast(), range.end.wrapping_sub(SPARE_WORDS).cast())) };
    Ok(!outer.0.is_null())
}

/// # Safety
/// The chunk that is in use must hold no live frame.
#[cold]
unsafe fn end_chunk(t: &mut Thread) {
    let chunks = t.lasting_local::<Chunks>();
    // One spare is kept, for calls that go to and fro across the boundary.
    chunks.all.truncate(chunks.in_use);
    chunks.in_use -= 1;
    let outer = chunks.all[chunks.in_use].outer;
    // SAFETY: that room has not been used since the chunk was started.
    unsafe { t.frames.set_room(outer) };
}

#[inline(always)]
pub(super) fn has_room(linked: &Linked, t: &Thread) -> bool {
    let (top, limit) = t.frames.room();
    top.addr() + Frame::size(linked.register_count) <= limit.addr()
}

/// Takes room for a frame that is not running yet. Its registers from `filled` on are emptied.
///
/// # Safety
/// There must be room, `linked` must be of `function`'s `code`, and the caller writes the first `filled` registers.
#[inline(always)]
pub(super) unsafe fn reserve_unchecked<'a>(
    function: Ref<Function>,
    code: Raw,
    linked: &Linked,
    (filled, starts_chunk): (usize, bool),
    t: &mut Thread,
) -> &'a Frame {
    let frame = t.frames.room().0.cast::<Frame>();
    // SAFETY: the caller's promise.
    unsafe {
        let top = frame.cast::<u8>().add(Frame::size(linked.register_count));
        t.frames.set_top(top);
        Frame::write(frame, function, code, linked, starts_chunk);
        let mut rest = frame.add(1).cast::<Raw>().add(filled).cast::<[Raw; STRIDE]>();
        rest.write([Raw::EMPTY; STRIDE]);
        while rest.add(1).cast() < top {
            rest = rest.add(1);
            // Volatile, or this becomes a call to `memset` for a few words.
            (0..STRIDE).for_each(|index| rest.cast::<Raw>().add(index).write_volatile(Raw::EMPTY));
        }
        &*frame
    }
}

/// Proof that a frame has just been made the running one, and that nothing is running it yet.
pub(crate) struct Pushed(pub(super) *const Frame);

/// Pushes a frame for `function`'s `code`, has `prepare` fill it, and makes it the running one.
///
/// The caller then runs it with [`Pushed::run`], or ends its own form with `Flow::Entered`.
#[inline]
pub(crate) fn push(
    function: &Ref<Function>,
    code: &Ref<Code>,
    to: ReturnTo,
    t: &mut Thread,
    prepare: impl FnOnce(&Frame, &mut Thread) -> PyResult<()>,
) -> PyResult<Pushed> {
    let linked = code.link(t)?;
    assert!(!linked.is_resumable);
    check_destination(to, t);
    let starts_chunk = !has_room(linked, t) && start_chunk(Frame::size(linked.register_count), t)?;
    // SAFETY: there is room now. `code` lives until the function has been told to keep it, and whatever `prepare` pushes
    // above the frame has been popped when that returns.
    unsafe {
        let frame = reserve_unchecked(function.clone(), code.as_value().raw(), linked, (0, starts_chunk), t);
        let admit = |t: &mut Thread| {
            function.keep_if_replaced(code, t);
            if t.attachment.enter_frame() { Ok(()) } else { Err(recursion_error("")) }
        };
        if let Err(raised) = prepare(frame, t).and_then(|()| admit(t)) {
            discard(frame, t);
            return Err(raised);
        }
        frame.return_to(to);
        link(frame, t);
        Ok(Pushed(frame))
    }
}

/// Panics unless the running frame has the registers that a new frame would return to.
#[inline(always)]
pub(super) fn check_destination(to: ReturnTo, t: &Thread) {
    let has_registers = |caller: &Frame| to.result.max(to.instance).index() < caller.registers().len();
    assert!(to.exit == Exit::Native || Frame::top(t).is_some_and(has_registers));
}

/// Makes `frame`, which the recursion budget has counted, the running one.
///
/// # Safety
/// It must stay alive until it is unlinked.
#[inline(always)]
pub(super) unsafe fn link(frame: &Frame, t: &mut Thread) {
    frame.caller.set(t.frames.current().cast());
    // SAFETY: the caller's promise.
    unsafe { t.frames.set_current(ptr::from_ref(frame).cast_mut().cast()) };
}

/// # Safety
/// It must be the running frame.
#[inline(always)]
pub(super) unsafe fn unlink(frame: &Frame, t: &mut Thread) {
    // SAFETY: a frame's caller outlasts it.
    unsafe { t.frames.set_current(frame.caller.get().cast_mut().cast()) };
    t.attachment.leave_frame();
}

/// # Safety
/// It must be the top frame of the stack, and is not used again.
#[inline(always)]
unsafe fn discard(frame: &Frame, t: &mut Thread) {
    // SAFETY: the caller's promise.
    unsafe {
        frame.release();
        t.frames.set_top(t.frames.room().0.with_addr(ptr::from_ref(frame).addr()));
        if frame.flags.get() & Frame::STARTS_CHUNK != 0 {
            end_chunk(t);
        }
    }
}

/// Ends the running frame.
///
/// # Safety
/// It must be the top frame of the stack, not a generator's, and is not used again.
#[inline(always)]
pub(super) unsafe fn pop(frame: &Frame, t: &mut Thread) {
    if frame.has_object() {
        hand_over(frame, t);
    }
    // SAFETY: the caller's promise.
    unsafe {
        unlink(frame, t);
        discard(frame, t);
    }
}

/// Whether it is on the stack, and ending it takes no more than dropping its variables and its function.
#[inline(always)]
pub(super) fn is_plain(frame: &Frame) -> bool {
    let extras = frame.object.0.get().bits() | frame.namespace.0.get().bits() | frame.generator.get().bits();
    extras | usize::from(frame.flags.get()) == 0
}

/// As [`pop`], for a frame that has so many variables left. An object in a temporary is leaked.
///
/// # Safety
/// As for `pop`, and the frame must be [plain](is_plain).
#[inline(always)]
pub(super) unsafe fn pop_plain(frame: &Frame, variables: usize, t: &mut Thread) {
    // SAFETY: the variables are the first registers, and the frame owns them and its function.
    unsafe {
        frame.registers().get_unchecked(..variables).iter().rev().for_each(|variable| variable.0.get().release());
        frame.function.release();
        vacate(frame, t);
    }
}

/// As [`pop_plain`], as far as that takes no call. Otherwise gives how many variables are left for it.
///
/// # Safety
/// As for `pop_plain`.
#[inline(always)]
pub(super) unsafe fn try_pop_plain(frame: &Frame, mut variables: usize, t: &mut Thread) -> Result<(), usize> {
    // SAFETY: as in `pop_plain`.
    unsafe {
        while variables > 0 {
            if !frame.registers().get_unchecked(variables - 1).0.get().try_release(t) {
                return Err(variables);
            }
            variables -= 1;
        }
        std::hint::assert_unchecked(frame.function.is_object());
        frame.function.try_release(t).then(|| vacate(frame, t)).ok_or(0)
    }
}

/// # Safety
/// It must be the running frame, be plain, and own nothing any more.
#[inline(always)]
unsafe fn vacate(frame: &Frame, t: &mut Thread) {
    // SAFETY: the caller's promise.
    unsafe {
        unlink(frame, t);
        t.frames.set_top(t.frames.room().0.with_addr(ptr::from_ref(frame).addr()));
    }
}

/// Moves the variables to the frame object, if anything else refers to that.
#[inline(never)]
fn hand_over(frame: &Frame, t: &Thread) {
    let Some(object) = frame.take_wanted_object() else { return };
    // SAFETY: the object keeps the code alive, and gets the copy.
    let copy = unsafe { HeapFrame::new(frame.function().clone(), frame.code().as_value().raw(), frame.linked()) }.ok();
    if let Some(copy) = &copy {
        copy.pc.set(frame.pc.get());
        copy.namespace.replace(frame.namespace.take());
        let variables = frame.registers().iter().take(frame.code().bytecode().locals.len());
        variables.zip(copy.registers()).for_each(|(from, to)| to.0.set(from.0.replace(Raw::EMPTY)));
    }
    // An object for the caller leads to one for its caller, and so on, which a very deep stack may have no room for.
    let back = frame.caller().filter(|_| !memory::is_scarce());
    object.take_over(copy, back.map(Frame::object), t);
}
