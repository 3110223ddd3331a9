//! A thread's frame stack: a list of chunks, so that frames never move and deep recursion needs no native stack.

use std::mem::MaybeUninit;
use std::ptr;

use pyweft_objects::Raw;
use pyweft_objects::prelude::*;

use super::{Frame, HeapFrame};
use crate::Function;
use crate::eval::Linked;

const FIRST_CHUNK_WORDS: usize = 2 << 10;
const LARGEST_CHUNK_WORDS: usize = 128 << 10;
/// Registers are emptied this many at a time, so each chunk goes on that far past its limit.
const STRIDE: usize = 8;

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
    let outer = (t.frames.top, t.frames.limit);
    let chunks = t.lasting_local::<Chunks>();
    let words = (FIRST_CHUNK_WORDS << chunks.in_use.min(16)).min(LARGEST_CHUNK_WORDS).max(size / 8 + STRIDE);
    if chunks.all.get(chunks.in_use).is_none_or(|spare| spare.memory.capacity() < words) {
        chunks.all.truncate(chunks.in_use);
        chunks.all.push(Chunk { memory: memory::with_capacity(words)?, _charge: memory::Charge::of(words * 8), outer });
    }
    let chunk = &mut chunks.all[chunks.in_use];
    chunk.outer = outer;
    let range = chunk.memory.spare_capacity_mut().as_mut_ptr_range();
    chunks.in_use += 1;
    (t.frames.top, t.frames.limit) = (range.start.cast(), range.end.wrapping_sub(STRIDE).cast());
    Ok(!outer.0.is_null())
}

#[cold]
fn end_chunk(t: &mut Thread) {
    let chunks = t.lasting_local::<Chunks>();
    // One spare is kept, for calls that go to and fro across the boundary.
    chunks.all.truncate(chunks.in_use);
    chunks.in_use -= 1;
    (t.frames.top, t.frames.limit) = chunks.all[chunks.in_use].outer;
}

#[inline(always)]
pub(crate) fn has_room(linked: &Linked, t: &Thread) -> bool {
    t.frames.limit.addr() - t.frames.top.addr() >= Frame::size(linked.register_count)
}

/// Takes room for a frame that is not running yet. Its registers from `filled` on are emptied.
///
/// # Safety
/// There must be room, `linked` must be of `function`'s `code`, and the caller writes the first `filled` registers.
#[inline(always)]
pub(crate) unsafe fn reserve_unchecked<'a>(
    function: Ref<Function>,
    code: Raw,
    linked: &Linked,
    (filled, starts_chunk): (usize, bool),
    t: &mut Thread,
) -> &'a Frame {
    let frame = t.frames.top.cast::<Frame>();
    // SAFETY: the caller's promise.
    unsafe {
        t.frames.top = t.frames.top.add(Frame::size(linked.register_count));
        Frame::write(frame, function, code, linked, starts_chunk);
        let mut rest = frame.add(1).cast::<Raw>().add(filled).cast::<[Raw; STRIDE]>();
        rest.write([Raw::EMPTY; STRIDE]);
        while rest.add(1).cast() < t.frames.top {
            rest = rest.add(1);
            // Volatile, or this becomes a call to `memset` for a few words.
            (0..STRIDE).for_each(|index| rest.cast::<Raw>().add(index).write_volatile(Raw::EMPTY));
        }
        &*frame
    }
}

/// A frame at the top of the stack that has not started. Either start it or abandon it.
#[must_use]
pub(crate) struct Reserved(*const Frame);

impl std::ops::Deref for Reserved {
    type Target = Frame;

    #[inline(always)]
    fn deref(&self) -> &Frame {
        // SAFETY: whatever is pushed above it is popped before it is.
        unsafe { &*self.0 }
    }
}

impl Reserved {
    /// For `function`'s linked `code`.
    #[inline]
    pub fn new(function: Ref<Function>, code: &Value, linked: &Linked, t: &mut Thread) -> PyResult<Reserved> {
        let starts_chunk = !has_room(linked, t) && start_chunk(Frame::size(linked.register_count), t)?;
        // SAFETY: there is room now.
        Ok(Reserved(unsafe { reserve_unchecked(function, code.raw(), linked, (0, starts_chunk), t) }))
    }

    /// Makes it the running frame, if the recursion limit allows.
    #[inline]
    pub fn start(self, t: &mut Thread) -> PyResult<()> {
        if !t.attachment.enter_frame() {
            return Err(self.abandon(recursion_error(""), t));
        }
        link(&self, t);
        Ok(())
    }

    pub fn abandon(self, raised: Raised, t: &mut Thread) -> Raised {
        // SAFETY: it is at the top, and never ran.
        unsafe { discard(&self, t) };
        raised
    }
}

/// Makes `frame`, which the recursion budget has counted, the running one.
#[inline(always)]
pub(crate) fn link(frame: &Frame, t: &mut Thread) {
    frame.caller.set(t.frames.current.cast());
    t.frames.current = ptr::from_ref(frame).cast_mut().cast();
}

#[inline(always)]
pub(crate) fn unlink(frame: &Frame, t: &mut Thread) {
    t.frames.current = frame.caller.get().cast_mut().cast();
    t.attachment.leave_frame();
}

/// # Safety
/// It must be the top frame of the stack, and is not used again.
#[inline(always)]
unsafe fn discard(frame: &Frame, t: &mut Thread) {
    // SAFETY: the caller's promise.
    unsafe { frame.release() };
    t.frames.top = t.frames.top.with_addr(ptr::from_ref(frame).addr());
    if frame.starts_chunk {
        end_chunk(t);
    }
}

/// Ends the running frame.
///
/// # Safety
/// It must be the top frame of the stack, not a generator's, and is not used again.
#[inline(always)]
pub(crate) unsafe fn pop(frame: &Frame, t: &mut Thread) {
    if frame.has_object() {
        hand_over(frame, t);
    }
    unlink(frame, t);
    // SAFETY: the caller's promise.
    unsafe { discard(frame, t) }
}

/// Whether it is on the stack, and ending it takes no more than dropping its variables and its function.
#[inline(always)]
pub(crate) fn is_plain(frame: &Frame) -> bool {
    let extras = frame.object.0.get().bits() | frame.namespace.0.get().bits() | frame.generator.get().bits();
    extras | usize::from(frame.starts_chunk) == 0
}

/// As [`pop`], for a frame that has so many variables left. An object in a temporary is leaked.
///
/// # Safety
/// As for `pop`, and the frame must be [plain](is_plain).
#[inline(always)]
pub(crate) unsafe fn pop_plain(frame: &Frame, variables: usize, t: &mut Thread) {
    // SAFETY: the variables are the first registers, and the frame owns them and its function.
    unsafe {
        frame.registers().get_unchecked(..variables).iter().rev().for_each(|variable| variable.0.get().release());
        frame.function.release();
    }
    vacate(frame, t);
}

/// As [`pop_plain`], as far as that takes no call. Otherwise gives how many variables are left for it.
///
/// # Safety
/// As for `pop_plain`.
#[inline(always)]
pub(crate) unsafe fn try_pop_plain(frame: &Frame, mut variables: usize, t: &mut Thread) -> Result<(), usize> {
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

#[inline(always)]
fn vacate(frame: &Frame, t: &mut Thread) {
    unlink(frame, t);
    t.frames.top = t.frames.top.with_addr(ptr::from_ref(frame).addr());
}

/// Moves the variables to the frame object, if anything else refers to that.
#[inline(never)]
fn hand_over(frame: &Frame, t: &Thread) {
    let Some(object) = frame.take_wanted_object() else { return };
    let copy = HeapFrame::new(frame.function().clone(), frame.code(), frame.linked()).ok();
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
