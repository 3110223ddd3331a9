//! What a form may do to its frame's registers, to containers and to the thread.
//!
//! Whatever can free a value takes `&mut self`, and so ends every [`Borrow`]. No method gives the thread or the frame
//! to a form through `&self`, since either would let it free one.

use std::hint::{assert_unchecked, select_unpredictable};
use std::ptr;

use pyweft_objects::prelude::*;
use pyweft_objects::{Builtin, Cell, Payload, Raw};

use super::operands::assume::{ANY, CONSTANT, INTEGER, KEEP};
use super::operands::{Arguments, Destination, Identifier, Location, Output, Place, Span, Temporary};
use super::operations::{Call, Operation};
use super::{Borrow, FieldSlot, Frame, Owned, Register};
use crate::Function;
use crate::general::malformed;

/// The running frame and its thread. It is two words, so an out-of-line helper takes it by value, in registers.
pub struct Context<'t> {
    frame: *const Frame,
    pub(super) t: &'t mut Thread,
}

impl<'t> Context<'t> {
    /// # Safety
    /// `frame` must be the thread's running frame, and the context is used only with operands of that frame's code.
    #[inline(always)]
    pub(super) unsafe fn new(frame: *const Frame, t: &'t mut Thread) -> Context<'t> {
        Context { frame, t }
    }

    /// A context to hand to a helper. Handing it `&mut self` would leak a local's address, and spoil the tail call.
    #[inline(always)]
    pub fn reborrow(&mut self) -> Context<'_> {
        Context { frame: self.frame, t: self.t }
    }

    #[inline(always)]
    pub(super) fn frame(&self) -> &'t Frame {
        // SAFETY: a frame is popped only by a function that consumes its context.
        unsafe { &*self.frame }
    }

    #[inline(always)]
    pub(super) fn thread(&self) -> &Thread {
        self.t
    }

    #[inline(always)]
    pub fn function(&self) -> &Function {
        self.frame().function()
    }

    /// Whether the frame's namespace is its globals, as in a module's body.
    #[inline(always)]
    pub fn runs_in_globals(&self) -> bool {
        self.frame().namespace.0.get() == self.function().globals.as_value().raw()
    }

    /// Whether a poll would find something to do.
    #[inline(always)]
    pub fn must_poll(&self) -> bool {
        self.t.attachment.has_requests()
    }

    /// Whether the checker runs this thread, even if it does not watch each step yet.
    #[inline(always)]
    pub fn is_checked(&self) -> bool {
        self.t.has_observer()
    }

    #[inline(always)]
    pub fn replace_handled(&mut self, exception: Option<Ref<BaseException>>) -> Option<Ref<BaseException>> {
        self.t.replace_handled(exception)
    }

    /// Records in the frame that it is at `op`. This comes before anything that can raise or call back.
    #[inline(always)]
    pub fn save(&self, op: &impl Operation) {
        self.frame().pc.set(ptr::with_exposed_provenance(ptr::from_ref(op).addr()));
    }

    #[inline(always)]
    pub(super) fn register(&self, index: usize) -> *mut Raw {
        self.frame().first_register().wrapping_add(index)
    }

    /// # Safety
    /// The frame must have that register, and no borrow of its value may be in use once the result is dropped.
    #[inline(always)]
    pub(super) unsafe fn swap(&self, index: usize, value: Owned) -> Owned {
        // SAFETY: the register owned its value.
        unsafe { Owned::new(self.register(index).replace(value.into_raw())) }
    }

    /// # Safety
    /// The caller chooses `'a`, and must keep the promise of [`Borrow::new`] for it.
    #[inline(always)]
    pub(super) unsafe fn read_unbound<'a>(&self, input: Location<'_>) -> Borrow<'a> {
        // SAFETY: linking checked the index, and installing the form checked what it assumes.
        unsafe {
            if input.assumed == INTEGER {
                assert_unchecked(input.integer.is_int());
                return Borrow::new(input.integer);
            }
            Borrow::new(self.frame().address_of(input).read())
        }
    }

    #[inline(always)]
    pub fn read(&self, place: &impl Place) -> Borrow<'_> {
        // SAFETY: the result borrows the context.
        unsafe { self.read_unbound(place.locate()) }
    }

    /// Empties the input's register if the instruction takes it, and gives the reference that is then to be dropped.
    #[inline(always)]
    pub fn spend(&mut self, input: &impl Place) -> Owned {
        let input = input.locate();
        // SAFETY: only a register is taken, and `&mut self` has ended every borrow.
        if input.is_taken() { unsafe { self.swap(input.index, Owned::EMPTY) } } else { Owned::EMPTY }
    }

    /// The input's value, moved out if the instruction takes it and otherwise counted. `None` if it is empty.
    #[inline(always)]
    pub fn take(&mut self, input: &impl Place) -> Option<Value> {
        if input.locate().is_taken() { self.spend(input).into_value() } else { self.read(input).to_owned() }
    }

    /// As `take`, if that needs no call. It is a form's last guard.
    #[inline(always)]
    pub fn try_take(&mut self, input: &impl Place) -> Option<Value> {
        if input.locate().is_taken() { self.spend(input) } else { self.try_own(self.read(input))? }.into_value()
    }

    /// Undoes `take`.
    #[inline(always)]
    pub fn give_back(&mut self, input: &impl Place, value: Value) {
        if input.locate().is_taken() {
            // SAFETY: only a register is taken, and `&mut self` has ended every borrow.
            drop(unsafe { self.swap(input.locate().index, value.into()) });
        }
    }

    /// Stores a result, and gives back what the register held.
    #[inline(always)]
    pub fn replace(&mut self, output: &Output, value: impl Into<Owned>) -> Owned {
        // SAFETY: linking checked the register, and `&mut self` has ended every borrow.
        unsafe { self.swap(output.0.into(), value.into()) }
    }

    /// As `replace`, for one of several results. Panics if there are too few.
    #[inline(always)]
    pub fn replace_in(&mut self, outputs: Span<'_>, index: usize, value: impl Into<Owned>) -> Owned {
        // SAFETY: as in `replace`.
        unsafe { self.swap(outputs.at(index).index, value.into()) }
    }

    /// As `replace`, for a method's receiver. A plain attribute has none, so there it gives `value` back.
    #[inline(always)]
    pub fn replace_receiver<const M: u8>(&mut self, to: &Destination<M>, value: impl Into<Owned>) -> Owned {
        // SAFETY: as in `replace`.
        if to.is_method() { unsafe { self.swap(usize::from(to.register) + 1, value.into()) } } else { value.into() }
    }

    #[inline(always)]
    pub fn empty(&mut self, temporary: &Temporary) -> Owned {
        // SAFETY: as in `replace`.
        unsafe { self.swap(temporary.0.into(), Owned::EMPTY) }
    }

    /// One of the registers after a call's callee, unless it is empty. Unlike [`Borrow::value`], it points into the frame,
    /// so passing it to a function leaks no local's address.
    #[inline(always)]
    pub fn argument<const N: u8, const M: u8>(&self, arguments: &Arguments<N, M>, index: usize) -> Option<&Value> {
        // SAFETY: linking checked the range, and changing a register takes `&mut self`.
        Callable(unsafe { &*self.register(arguments.after_callee().at(index).index) }).value()
    }

    /// A call's arguments, with the receiver if there is one.
    #[inline(always)]
    pub fn arguments<'a, const N: u8, const M: u8>(&self, arguments: &'a Arguments<N, M>) -> Span<'a> {
        let all = arguments.after_callee();
        match arguments.is_method() {
            true if self.read(&Location::register(all.first, KEEP)).is_empty() => {
                Span::new(all.first + 1, arguments.count())
            }
            _ => all,
        }
    }
}

/// Stores. Each takes `value` only once nothing else can fail, and gives `None` having changed nothing.
impl Context<'_> {
    /// Runs `store` on the container, with a way to take other inputs while that is borrowed.
    ///
    /// # Safety
    /// `store` must not poll, call back or drop a value while it uses the container.
    #[inline(always)]
    unsafe fn store_in<R>(
        &mut self,
        container: &impl Place,
        store: impl FnOnce(Borrow<'_>, Taker, &mut Thread) -> Option<R>,
    ) -> Option<R> {
        // SAFETY: the caller's promise.
        store(unsafe { self.read_unbound(container.locate()) }, Taker(self.frame), self.t)
    }

    /// `cell.contents = value`. Gives the old contents, as the others here do.
    #[inline(always)]
    pub fn store_in_cell(&mut self, cell: &impl Place, value: &impl Place) -> Option<Owned> {
        #[inline(never)]
        fn replace(cell: &Cell, value: Value, t: &Thread) -> Option<Value> {
            cell.contents.replace(Some(value), t)
        }
        // SAFETY: replacing a slot's value gives the old one back.
        unsafe { self.store_in(cell, |cell, taker, t| Some(replace(cell.exact()?, taker.take(value)?, t).into())) }
    }

    /// Sets an attribute in `slot`, if that is for the object's class and the object is local.
    #[inline(always)]
    pub fn try_set_field(&mut self, object: &impl Place, slot: FieldSlot, value: &impl Place) -> Option<Owned> {
        // SAFETY: `can_set_locally` has said yes, and the slot owned the old reference.
        unsafe {
            self.store_in(object, |object, taker, t| {
                let fields =
                    object.fields(slot).filter(|fields| fields.can_set_locally(slot.index(), slot.is_member()))?;
                Some(Owned::new(fields.set_locally(slot.index(), slot.is_member(), taker.try_take(value, t)?)))
            })
        }
    }

    /// As `try_set_field`, for a shared object too.
    #[inline(always)]
    pub fn set_field(&mut self, object: &impl Place, slot: FieldSlot, value: &impl Place) -> Option<Owned> {
        // SAFETY: setting a field gives back either the old value or the new one.
        let old = unsafe {
            self.store_in(object, |object, taker, t| {
                Some(object.fields(slot)?.set(slot.index(), slot.is_member(), taker.take(value)?, t))
            })
        };
        old?.map(Owned::from).map_err(|refused| self.give_back(value, refused)).ok()
    }

    /// Sets an attribute in the object's own local dictionary, if `name` is at `place` there.
    #[inline(always)]
    pub fn try_set_entry(
        &mut self,
        object: &impl Place,
        (place, name): (usize, &Identifier),
        value: &impl Place,
    ) -> Option<Value> {
        // SAFETY: replacing an entry gives the old value back.
        unsafe {
            self.store_in(object, |object, taker, t| {
                object.dict()?.try_replace_at(place, name.raw(), t, || taker.try_take(value, t))
            })
        }
    }

    /// `list.append(value)`, if the list is exact and local, and has room.
    #[inline(always)]
    pub fn try_append(&mut self, list: &impl Place, value: &impl Place) -> Option<()> {
        // SAFETY: pushing into spare room drops nothing.
        unsafe { self.store_in(list, |list, taker, t| list.exact::<List>()?.try_push(t, |t| taker.try_take(value, t))) }
    }

    /// `list[index] = value`, if the list is exact and local. `index` is given the length.
    #[inline(always)]
    pub fn try_set_item(
        &mut self,
        list: &impl Place,
        index: impl FnOnce(&List) -> usize,
        value: &impl Place,
    ) -> Option<Value> {
        // SAFETY: replacing an item gives the old one back, and `index` can reach no register.
        unsafe {
            self.store_in(list, |list, taker, t| {
                let list = list.exact::<List>()?;
                list.try_replace(index(list), t, |t| taker.try_take(value, t))
            })
        }
    }

    /// As `try_set_item`, for a shared list too, unless another thread is in a critical section.
    #[inline(always)]
    pub fn set_item(
        &mut self,
        list: &impl Place,
        index: impl FnOnce(usize) -> usize,
        value: &impl Place,
    ) -> Option<Value> {
        // SAFETY: as in `try_set_item`, and `try_lock` does not wait.
        unsafe {
            self.store_in(list, |list, taker, t| {
                let mut items = list.exact::<List>()?.try_lock(t)?;
                let index = Some(index(items.len())).filter(|index| *index < items.len())?;
                items.replace(index, taker.take(value)?).ok()
            })
        }
    }

    /// `dict[key] = value`, if the dict is exact and local, and comparing keys takes no callback.
    #[inline(always)]
    pub fn try_insert(&mut self, dict: &impl Place, key: &impl Place, value: &impl Place) -> Option<PyResult<()>> {
        // SAFETY: registers keep the dict and the key alive, so dropping the entry's old value frees neither.
        unsafe {
            let key = self.read_unbound(key.locate());
            self.store_in(dict, |dict, taker, t| {
                dict.exact::<Dict>()?.insert_plainly(key.value()?, t, || taker.take(value))
            })
        }
    }

    /// `item in container`, if that takes no callback.
    #[inline(always)]
    pub fn plainly_contains(&mut self, container: &impl Place, item: &impl Place) -> Option<bool> {
        // SAFETY: the search neither drops nor calls back.
        let (container, item) = unsafe { (self.read_unbound(container.locate()), self.read_unbound(item.locate())) };
        container.value()?.plainly_contains(item.value()?.borrowed(), self.t)
    }
}

/// Takes an input while a store has the thread.
#[derive(Clone, Copy)]
struct Taker(*const Frame);

impl Taker {
    /// The input's bits, and whether they have been moved out of its register.
    #[inline(always)]
    fn fetch(self, input: &impl Place) -> (Raw, bool) {
        let input = input.locate();
        // SAFETY: a taker lives only during `store_in`, so its frame is running, and linking checked the index.
        unsafe {
            let place = (*self.0).address_of(input);
            if input.is_taken() { (place.replace(Raw::EMPTY), true) } else { (place.read(), false) }
        }
    }

    #[inline(always)]
    fn take(self, input: &impl Place) -> Option<Value> {
        let (raw, is_moved) = self.fetch(input);
        // SAFETY: the register owned the reference, or still keeps the value alive.
        unsafe { if is_moved { raw.into_owned() } else { raw.to_owned() } }
    }

    #[inline(always)]
    fn try_take(self, input: &impl Place, t: &Thread) -> Option<Value> {
        let (raw, is_moved) = self.fetch(input);
        // SAFETY: the register owned the reference, or one has just been counted.
        unsafe { if is_moved || raw.try_retain(t) { raw.into_owned() } else { None } }
    }
}

impl Frame {
    #[inline(always)]
    fn address_of(&self, input: Location<'_>) -> *mut Raw {
        let register = self.first_register().wrapping_add(input.index);
        let constant = self.pool.cast_mut().wrapping_add(input.index);
        match input.assumed {
            CONSTANT | INTEGER => constant,
            ANY => select_unpredictable(input.source >= CONSTANT, constant, register),
            _ => register,
        }
    }
}

/// The callee of a native call. It is in a temporary, so it outlasts whatever the call does.
#[derive(Clone, Copy)]
pub struct Callable<'a>(&'a Raw);

impl<'a> Callable<'a> {
    #[inline(always)]
    pub fn value(self) -> Option<&'a Value> {
        // SAFETY: the register owns the value, and a `Value` has the same bits.
        (!self.0.is_empty()).then(|| unsafe { &*ptr::from_ref(self.0).cast() })
    }

    /// The payload, for any class whose payload is a `T`.
    #[inline(always)]
    pub fn holding<T: Payload>(self) -> Option<&'a T> {
        // SAFETY: the register owns the value.
        unsafe { self.0.own_payload() }
    }
}

/// Callbacks: anything that may raise, poll or run Python code.
impl Context<'_> {
    /// Saves the frame's position, and gives `body` the frame and the thread.
    #[inline(always)]
    pub fn call_back<R>(&mut self, op: &impl Operation, body: impl FnOnce(&Frame, &mut Thread) -> R) -> R {
        self.save(op);
        let result = body(self.frame(), self.t);
        debug_assert!(ptr::addr_eq(self.t.frames.current(), self.frame), "a form's callback left a frame running");
        result
    }

    /// As `call_back`, with consecutive registers.
    #[inline(always)]
    pub fn with_registers<R>(
        &mut self,
        op: &impl Operation,
        span: Span<'_>,
        body: impl FnOnce(&[Register], &mut Thread) -> R,
    ) -> R {
        // SAFETY: linking checked the range.
        let registers = unsafe { self.frame().registers().get_unchecked(span.first..span.first + span.count) };
        self.call_back(op, |_, t| body(registers, t))
    }

    /// As `call_back`, with a temporary that is lent without counting it. `None` if that is empty.
    #[inline(always)]
    pub fn lend<R>(
        &mut self,
        op: &impl Operation,
        temporary: &Temporary,
        body: impl FnOnce(&Value, &mut Thread) -> R,
    ) -> Option<R> {
        // SAFETY: linking checked that it is a temporary, which only the frame's own instructions change.
        let value = Callable(unsafe { &*self.register(temporary.0.into()) }).value()?;
        Some(self.call_back(op, |_, t| body(value, t)))
    }

    /// Takes the operation's first `N` inputs, and gives them to `body`. `None`, having done nothing, if one is empty.
    #[inline(always)]
    pub fn operate<I: Operation, const N: usize, R>(
        &mut self,
        op: &I,
        body: impl FnOnce([Value; N], &mut Thread) -> PyResult<R>,
    ) -> Option<PyResult<R>> {
        operate(op, self.reborrow(), body)
    }

    /// Lends a call's arguments and their names to native code, and then drops them and the callee.
    ///
    /// `select` picks what `call` needs from the callee. With `WITH_CALLEE`, the callee is the first argument too. A
    /// `COUNT` other than `ANY` is how many there must be, none of them named. `None`, having done nothing, if a guard
    /// fails.
    #[inline(always)]
    pub fn call_natively<T, const COUNT: u8, const WITH_CALLEE: bool>(
        &mut self,
        op: &Call,
        select: impl FnOnce(Callable<'_>) -> Option<&T>,
        call: impl FnOnce(&T, &[Value], &[Value], &mut Thread) -> PyResult<Value>,
    ) -> Option<PyResult<Value>> {
        let base = usize::from(op.arguments.base);
        let span = if WITH_CALLEE { Span::new(base, op.arguments.count() + 1) } else { self.arguments(&op.arguments) };
        // SAFETY: linking checked that it is a temporary, which only the frame's own instructions change.
        let callee = select(Callable(unsafe { &*self.register(base) }))?;
        let (count, names) = if COUNT == ANY { (span.count, op.keywords.names()) } else { (COUNT.into(), &[][..]) };
        let span = (span.count == count).then_some(Span::new(span.first, count))?;
        let result = self.lend_arguments(op, span, |values, t| call(callee, values, names, t))?;
        Some(result.inspect(|_| self.drop_arguments(op, span)))
    }

    /// Caches the callee for `call_cached_function`, if it is an immortal native function that is bound to nothing.
    pub fn cache_function(&self, op: &Call) -> bool {
        let callee = self.read(&op.arguments.callee());
        let is_plain = callee.immortal::<Builtin>().is_some_and(|it| it.is_callable() && it.receiver.is_none());
        is_plain.then(|| op.cache.set_function(callee.into())).is_some()
    }

    /// As `call_natively`, for the cached function. If `LACKS_RECEIVER`, a method's call has an empty register for that.
    #[inline(always)]
    pub fn call_cached_function<const COUNT: u8, const METHOD: u8, const LACKS_RECEIVER: bool>(
        &mut self,
        op: &Call<COUNT, METHOD>,
    ) -> Option<PyResult<Value>> {
        let (callee, all) = (self.read(&op.arguments.callee()), op.arguments.after_callee());
        if !op.cache.has_function(callee.into()) || (LACKS_RECEIVER && !self.read(&all.at(0)).is_empty()) {
            return None;
        }
        // SAFETY: `cache_function` has seen that these bits are an immortal `Builtin`. No value has the bits that would
        // match any other word of the cache.
        let builtin = unsafe { callee.raw().payload::<Builtin>() };
        let span = Span::new(all.first + usize::from(LACKS_RECEIVER), all.count - usize::from(LACKS_RECEIVER));
        let result = self.lend_arguments(op, span, |values, t| builtin.call_unbound(values, &[], t))?;
        Some(result.inspect(|_| {
            std::mem::forget(self.spend(&op.arguments.callee()));
            (0..span.count).for_each(|index| drop(self.spend(&span.at(index))));
        }))
    }

    /// As `call_natively`, for a native function that is bound to a receiver, which takes the register before the
    /// arguments.
    #[inline(always)]
    pub fn call_bound_natively<const COUNT: u8>(&mut self, op: &Call) -> Option<PyResult<Value>> {
        let arguments = self.arguments(&op.arguments);
        let (count, names) =
            if COUNT == ANY { (arguments.count + 1, op.keywords.names()) } else { (COUNT.into(), &[][..]) };
        let span = (arguments.count + 1 == count).then_some(Span::new(arguments.first - 1, count))?;
        // SAFETY: the callee's register keeps it alive, or else `displaced` does. The register before the arguments is
        // the callee's or an empty one.
        let (builtin, displaced) = unsafe {
            let builtin =
                self.read_unbound(op.arguments.callee()).holding::<Builtin>().filter(|it| it.is_callable())?;
            (builtin, self.swap(span.first, builtin.receiver.clone()?.into()))
        };
        let result = self.lend_arguments(op, span, |values, t| builtin.call_unbound(values, names, t));
        drop(displaced);
        Some(result.unwrap_or_else(|| Err(malformed())).inspect(|_| self.drop_arguments(op, span)))
    }

    /// `None` if an argument is missing.
    #[inline(always)]
    fn lend_arguments<R>(
        &mut self,
        op: &impl Operation,
        span: Span<'_>,
        call: impl FnOnce(&[Value], &mut Thread) -> R,
    ) -> Option<R> {
        if (0..span.count).any(|index| self.read(&span.at(index)).is_empty()) {
            return None;
        }
        self.save(op);
        // SAFETY: they are temporaries, each of which owns a value, and only the frame's own instructions change those.
        Some(call(unsafe { std::slice::from_raw_parts(self.register(span.first).cast(), span.count) }, self.t))
    }

    #[inline(always)]
    fn drop_arguments(&mut self, op: &Call, span: Span<'_>) {
        drop(self.spend(&op.arguments.callee()));
        (0..span.count).for_each(|index| drop(self.spend(&span.at(index))));
    }
}

#[inline(never)]
fn operate<I: Operation, const N: usize, R>(
    op: &I,
    mut context: Context<'_>,
    body: impl FnOnce([Value; N], &mut Thread) -> PyResult<R>,
) -> Option<PyResult<R>> {
    let [first, second, third] = [op.input(0), op.input(1), op.input(2)];
    let is_there =
        |index: usize, input: Option<Location<'_>>| index >= N || input.is_some_and(|it| !context.read(&it).is_empty());
    if !(is_there(0, first) && is_there(1, second) && is_there(2, third)) {
        return None;
    }
    let mut values = [const { Value::NONE }; N];
    macro_rules! take {
        ($($index:literal $input:ident),*) => {$(
            if let Some(value) = values.get_mut($index) {
                std::mem::forget(std::mem::replace(value, context.take(&$input?)?));
            }
        )*};
    }
    take!(0 first, 1 second, 2 third);
    Some(context.call_back(op, |_, t| body(values, t)))
}
