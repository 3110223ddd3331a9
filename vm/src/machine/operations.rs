//! The operations that have specialised forms. Linking turns each instruction into one, or leaves it to its general form.
//!
//! An entry declares an operation's operands once, and after a `+` its inline cache. The record that forms read and its
//! `link` function both come from that entry. `link` takes one argument for each operand, in this order.
//!
//! A parameter such as `B` is what a form may [assume](super::assume) about an operand, and is checked when the form is
//! installed. A form for `Move<TAKE>` thus need not look where its input is, and one for plain `Move` handles any.

use pyweft_compiler::bytecode::Instr;
use pyweft_objects::protocol::Operator;

use super::caches::{AttributeCache, CalleeCache, GlobalCache};
use super::dispatch::Header;
use super::link::{Draft, Linker};
use super::operands::assume::{ANY, REGISTER};
use super::operands::{
    Ahead, Arguments, Destination, Head, Identifier, Input, InputOrInt, Kept, KeywordNames, Literal, Location, Memo,
    Operand, Output, Outputs, Place, Target, Temporaries, Temporary, Variables,
};

mod sealed {
    pub trait Sealed {}
}

/// A record from the table below. One exists only inside linked code.
pub trait Operation: sealed::Sealed {
    const KIND: Kind;

    /// The same operation, with nothing assumed about its operands.
    type Any: Operation<Any = Self::Any>;

    /// Whether the operands are as this type's parameters assume.
    fn fits(&self) -> bool;

    /// The operands that are an `Input` or an `InputOrInt`, counted in the table's order.
    fn input(&self, index: usize) -> Option<Location<'_>>;
}

/// An operation with a result, which goes to its operand `to`.
pub trait Produces: Operation {
    fn result(&self) -> Location<'_>;
}

/// An operation that may jump to its operand `target`.
pub trait Jumps: Operation {
    fn target(&self) -> &Target;
}

/// Implements [`Produces`] and [`Jumps`] for an operation that has their operands.
macro_rules! roles {
    ($name:ident $parameters:tt) => {};
    ($name:ident [$($parameter:ident)*] to $($rest:ident)*) => {
        impl<$(const $parameter: u8),*> Produces for $name<$($parameter),*> {
            #[inline(always)]
            fn result(&self) -> Location<'_> {
                self.to.locate()
            }
        }
        roles!($name [$($parameter)*] $($rest)*);
    };
    ($name:ident [$($parameter:ident)*] target $($rest:ident)*) => {
        impl<$(const $parameter: u8),*> Jumps for $name<$($parameter),*> {
            #[inline(always)]
            fn target(&self) -> &Target {
                &self.target
            }
        }
        roles!($name [$($parameter)*] $($rest)*);
    };
    ($name:ident $parameters:tt $other:ident $($rest:ident)*) => {
        roles!($name $parameters $($rest)*);
    };
}

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident $(<$($parameter:ident),*>)? { $($field:ident: $type:ty),* $(,)? } $(+ $cache:ty)?;)*) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Kind {
            /// The instruction has only its general form.
            General,
            $($name,)*
        }

        $(
            $(#[$doc])*
            #[repr(C)]
            pub struct $name<$($(const $parameter: u8 = ANY),*)?> {
                header: Header,
                $(pub $field: $type,)*
                $(pub cache: $cache,)?
            }

            impl<$($(const $parameter: u8),*)?> sealed::Sealed for $name<$($($parameter),*)?> {}

            impl<$($(const $parameter: u8),*)?> Operation for $name<$($($parameter),*)?> {
                const KIND: Kind = Kind::$name;
                type Any = $name;

                #[inline(always)]
                fn fits(&self) -> bool {
                    true $(&& self.$field.fits())*
                }

                #[inline(always)]
                #[allow(unused_assignments, unused_mut, unused_variables)]
                fn input(&self, mut index: usize) -> Option<Location<'_>> {
                    $(if let Some(input) = self.$field.as_input() {
                        if index == 0 {
                            return Some(input);
                        }
                        index -= 1;
                    })*
                    None
                }
            }

            roles!($name [$($($parameter)*)?] $($field)*);

            const _: () = {
                $($(const $parameter: u8 = ANY;)*)?

                impl $name {
                    /// Makes this the operation at the linker's position, unless an operand does not fit.
                    #[inline(always)]
                    pub fn link<'l>(
                        linker: &'l mut Linker<'_>,
                        $($field: <$type as Operand>::Given,)*
                    ) -> Option<Draft<'l, $name>> {
                        let record = $name {
                            header: Header::of(Kind::$name),
                            $($field: <$type>::link($field, linker)?,)*
                            $(cache: <$cache>::new(),)?
                        };
                        linker.put(record)
                    }
                }
            };
        )*
    };
}

/// A set of the three orders that two values can have, as the bits [`LESS`], [`EQUAL`] and [`GREATER`].
pub type Orders = u8;
pub const LESS: Orders = 1;
pub const EQUAL: Orders = 2;
pub const GREATER: Orders = 4;

operations! {
    /// Does nothing.
    Nop {};
    /// Runs the general form of `instruction`, without finding it first.
    Direct { instruction: Instr };
    /// Polls for interrupts at the start of a frame.
    Enter {};
    /// `to = from`
    Move<B> { to: Output, from: Input<B> };
    /// `to = value`, which needs no reference count. An empty `value` clears the register.
    LoadLiteral { to: Output, value: Literal };
    /// `to = cell.contents`
    LoadCell { to: Output, cell: Kept };
    /// `cell.contents = value`
    StoreCell { cell: Kept, value: Input };
    /// `to =` the global or built-in `name`. `call` is there if this begins `len(argument)`.
    LoadGlobal<F> { to: Output, name: Identifier, argument: Kept, call: Ahead<Call, 2, F>, memo: Memo } + GlobalCache;
    /// `globals[name] = value`
    StoreGlobal { name: Identifier, value: Input };

    /// `to = object.name`. If `to` is for a method, the register after it gets the receiver or is emptied.
    LoadAttr<B, METHOD> { to: Destination<METHOD>, object: Input<B>, name: Identifier } + AttributeCache;
    /// `to = super().name`, as a method, from `super`, the class and `self` in `inputs`
    LoadSuper { to: Destination, inputs: Temporaries, name: Identifier };
    /// `object.name = value`
    StoreAttr<B, C> { object: Input<B>, value: Input<C>, name: Identifier } + AttributeCache;

    /// `to = object[key]`
    GetItem<B, C> { to: Output, object: Input<B>, key: InputOrInt<C> };
    /// `object[key] = value`
    SetItem<B, C> { object: Input<REGISTER>, key: Input<B>, value: Input<C> };
    /// `del object[key]`
    DeleteItem { object: Input, key: Input };
    /// `to = object[start:stop]`
    GetSlice { to: Output, object: Input, start: Input, stop: Input };
    /// `to = slice(start, stop, step)`. `get` or `set` is there if it only subscripts with that slice.
    BuildSlice<G, S> {
        to: Output, start: Input, stop: Input, step: Input, get: Ahead<GetItem, 1, G>, set: Ahead<SetItem, 1, S>,
    };

    /// `*items, = value`
    Unpack { items: Outputs, value: Input };
    /// `to =` a tuple, list, dict or string of `items`, as the form says
    Build { to: Output, items: Temporaries };
    /// `to = format(value, spec)`
    Format { to: Output, value: Input, spec: Input };
    /// Adds `value` to the list or set that a comprehension is building.
    Add<B> { container: Temporary, value: Input<B> };
    /// `dict[key] = value`, in a comprehension
    DictInsert { dict: Temporary, key: Input, value: Input };

    /// `to = f(value)`, where the form says what `f` is: `not`, `-`, `~`, `iter`, or the start of a delegation.
    Unary { to: Output, value: Input };
    /// `to = left operator right`, or `to = left operator= right`
    Binary<B, C> { to: Output, left: Input<B>, right: InputOrInt<C>, operator: Operator, is_in_place: bool };
    /// `to =` whether the order of `left` and `right` is among `orders`
    Compare { to: Output, left: Input, right: Input, orders: Orders };
    /// `to = (left is right) == when`, or the same for `in`, as the form says
    Test { to: Output, left: Input, right: Input, when: bool };

    /// Jumps. The form of a backward jump polls first.
    Jump { target: Target };
    /// Polls, and jumps back to the step of a `for` loop.
    Repeat { head: Head<ForIter> };
    /// Jumps if `bool(value) == when`.
    JumpIf<B> { value: Input<B>, when: bool, target: Target };
    /// Jumps if `(left is right) == when`, or the same for `in`, as the form says.
    JumpIfTest<B, C> { left: Input<B>, right: Input<C>, when: bool, target: Target };
    /// Jumps if the order of `left` and `right` is among `orders`. If `is_negated`, the source tests for the others.
    JumpIfOrder<B, C> { left: Input<B>, right: InputOrInt<C>, orders: Orders, is_negated: bool, target: Target };
    /// `to = iter(iterable)`, or a list, tuple or range itself with its first place in `cursor`
    BeginLoop<B> { to: Output, cursor: Output, iterable: Input<B> };
    /// `to = next(iterator)`, or at the end empties `iterator` and jumps. `unpack` is there if it splits `to` in two.
    ForIter<F> { to: Output, iterator: Temporary, cursor: Output, target: Target, unpack: Ahead<Unpack, 1, F> };

    /// `to = callee(arguments)`, where `keywords` names the last arguments
    Call<COUNT, METHOD> { to: Output, arguments: Arguments<COUNT, METHOD>, keywords: KeywordNames } + CalleeCache;
    /// `return value`, which drops the frame's `variables`
    Return<B> { value: Input<B>, variables: Variables };
    /// `to = yield value`. `clear` is there if it only discards `to`.
    Yield<B> { to: Output, value: Input<B>, clear: Ahead<LoadLiteral, 1, ANY> };
    /// `to = yield from iterator`
    Delegate { to: Output, iterator: Temporary };

    /// `raise exception`
    Raise { exception: Input };
    /// Lets `exception` travel on. With `at_origin`, the frame ends where the exception arose.
    Reraise { exception: Input, at_origin: bool };
    /// `to =` the handled exception or `None`, and `exception` becomes the handled one.
    EnterHandler { to: Output, exception: Kept };
    /// Takes `saved`, and makes it the handled exception again.
    LeaveHandler { saved: Input<REGISTER> };
    /// Jumps unless `except class` catches `exception`.
    JumpUnlessCaught { exception: Kept, class: Input, target: Target };
}
