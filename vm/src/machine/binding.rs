//! Binding arguments to parameters, for a call that is right and needs no callback.
//!
//! [`Plan::of`] matches the arguments to the parameters without counting a reference, so giving up undoes nothing.
//! `call::bind` then takes the call, and says what is wrong with it.

use std::ptr;

use pyweft_compiler::bytecode::{self, flags};
use pyweft_objects::Raw;
use pyweft_objects::prelude::*;

use super::{Borrow, Frame, Linked, Peek};
use crate::Function;

/// A plan keeps one bit for each parameter and each keyword.
const MOST_ARGUMENTS: usize = u64::BITS as usize;

/// The kinds of parameter that code has.
#[derive(Clone, Copy)]
pub(super) struct Parameters {
    positional_only: u16,
    positional: u16,
    /// The positional and the keyword-only ones.
    named: u16,
    has_rest: bool,
    has_keywords: bool,
    /// Whether every name is immortal. Two immortal names are equal only if they are the same.
    has_immortal_names: bool,
}

impl Parameters {
    pub(super) fn of(code: &bytecode::Code, has_immortal_names: bool) -> Parameters {
        Parameters {
            positional_only: code.positional_only_count,
            positional: code.positional_count,
            named: code.positional_count + code.keyword_only_count,
            has_rest: code.flags & flags::VAR_ARGS != 0,
            has_keywords: code.flags & flags::VAR_KEYWORDS != 0,
            has_immortal_names,
        }
    }

    /// How many registers a call fills.
    #[inline(always)]
    pub(super) fn count(self) -> usize {
        usize::from(self.named) + usize::from(self.has_rest) + usize::from(self.has_keywords)
    }
}

/// The arguments of a call, uncounted.
#[derive(Clone, Copy)]
pub(super) struct Given<'a> {
    /// Whether a receiver comes before `values`.
    pub has_receiver: bool,
    pub values: &'a [Raw],
    /// The names of the last values.
    pub names: &'a [Value],
}

impl<'a> Given<'a> {
    #[inline(always)]
    pub(super) fn of(args: Args<'a>) -> Given<'a> {
        // SAFETY: a `Value` has the same bits as its `Raw`.
        let values = unsafe { &*(ptr::from_ref(args.values()) as *const [Raw]) };
        Given { has_receiver: false, values, names: args.names() }
    }
}

/// Parameters that hold the right bits, and no references yet.
pub(super) struct Plan<'a> {
    parameters: Parameters,
    given: Given<'a>,
    registers: *mut Raw,
    /// The parameters that hold a default.
    defaulted: u64,
    /// The keywords that go to `**kwargs`.
    surplus: u64,
}

#[inline(always)]
fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(index)
    })
}

impl<'a> Plan<'a> {
    /// Overwrites the parameters in `registers`, which hold stale bits if this gives up.
    ///
    /// # Safety
    /// `registers` must have room for the parameters of `linked`. The values must be empty or alive, and nothing may be
    /// dropped or polled until the plan has been committed.
    #[inline(always)]
    pub(super) unsafe fn of(
        function: &Function,
        linked: &Linked,
        given: Given<'a>,
        registers: *mut Raw,
    ) -> Option<Self> {
        let (parameters, first) = (linked.parameters, usize::from(given.has_receiver));
        let (positional, named) = (usize::from(parameters.positional), usize::from(parameters.named));
        let (values, keyword_values) =
            given.values.split_at_checked(given.values.len().checked_sub(given.names.len())?)?;
        let direct = (first + values.len()).min(positional);
        if named.max(given.values.len()) > MOST_ARGUMENTS || (first + values.len() > direct && !parameters.has_rest) {
            return None;
        }
        let (mut defaulted, mut surplus, mut missing) = (0, 0, named - direct);
        // SAFETY: each index is that of a parameter, and each default is used before any drop or poll. The writes are
        // volatile, or they become calls to `memcpy` and `memset` for a few words.
        unsafe {
            (first..direct).for_each(|index| registers.add(index).write_volatile(*values.get_unchecked(index - first)));
            (direct..named).for_each(|index| registers.add(index).write_volatile(Raw::EMPTY));
            for (keyword, (name, value)) in given.names.iter().zip(keyword_values).enumerate() {
                match parameter_called(name, linked)? {
                    Some(index) if index >= direct && registers.add(index).replace(*value).is_empty() => {
                        missing = missing.checked_sub(1)?;
                    }
                    None if parameters.has_keywords => surplus |= 1 << keyword,
                    _ => return None,
                }
            }
            if missing > 0 {
                for index in (direct..named).filter(|index| registers.add(*index).read().is_empty()) {
                    registers.add(index).write(default_of(index, function, linked)?);
                    defaulted |= 1 << index;
                }
            }
        }
        Some(Plan { parameters, given, registers, defaulted, surplus })
    }

    /// Makes the parameters own their values. Says no, having taken only the receiver, if memory has run out.
    ///
    /// # Safety
    /// If this says yes, the caller must give up one reference to each of the given values. There must be a receiver
    /// exactly if the plan expects one.
    #[inline(always)]
    pub(super) unsafe fn commit(self, receiver: Option<Value>) -> bool {
        let Plan { parameters, given, registers, .. } = self;
        let (values, keyword_values) = given.values.split_at(given.values.len() - given.names.len());
        let named = usize::from(parameters.named);
        // SAFETY: each given value goes to exactly one place, and each index is that of a parameter.
        unsafe {
            let own = |raw: &Raw| raw.into_owned().unwrap_or(Value::NONE);
            if parameters.has_keywords {
                let item = |index: usize| Some((given.names[index].exact::<Str>()?, own(&keyword_values[index])));
                let items = set_bits(self.surplus).filter_map(item);
                let keywords = match self.surplus {
                    0 => Ok(Dict::new()),
                    surplus => Dict::of_distinct_names(surplus.count_ones() as usize, items),
                };
                let Ok(keywords) = keywords else { return false };
                registers.add(parameters.count() - 1).write(keywords.into_value().into_raw());
            }
            set_bits(self.defaulted).for_each(|index| std::mem::forget(registers.add(index).read().to_owned()));
            let (mut spare_receiver, mut direct) = (receiver, usize::from(parameters.positional));
            if let Some(receiver) = spare_receiver.take_if(|_| direct > 0) {
                registers.write(receiver.into_raw());
                direct -= 1;
            }
            if parameters.has_rest {
                let rest = values.get(direct..).unwrap_or_default();
                let rest = match spare_receiver {
                    None => Tuple::of_few(rest.iter().map(own)),
                    Some(receiver) => with_receiver(receiver, rest),
                };
                registers.add(named).write(rest.into_value().into_raw());
            }
        }
        true
    }
}

/// # Safety
/// The caller gives up a reference to each of `rest`.
#[inline(never)]
unsafe fn with_receiver(receiver: Value, rest: &[Raw]) -> Ref<Tuple> {
    let mut receiver = Some(receiver);
    // SAFETY: the caller's promise.
    Tuple::of_few(
        (0..rest.len() + 1).map(|index| receiver.take().or_else(|| unsafe { rest[index - 1].into_owned() }).into()),
    )
}

/// The parameter that a keyword names, or `Some(None)` if there is none. `None` if telling takes a callback.
#[inline(always)]
fn parameter_called(name: &Value, linked: &Linked) -> Option<Option<usize>> {
    let (start, end) = (usize::from(linked.parameters.positional_only), usize::from(linked.parameters.named));
    let candidates = linked.local_names().get(start..end)?;
    let found = match candidates.iter().position(|candidate| candidate.is(name)) {
        None => {
            let text = name.exact::<Str>()?.as_bytes();
            let may_have_twin = !(linked.parameters.has_immortal_names && name.is_static());
            may_have_twin.then(|| candidates.iter().position(|candidate| candidate.as_bytes() == text)).flatten()
        }
        found => found,
    };
    Some(found.map(|offset| start + offset))
}

/// The default of the parameter at `index`, uncounted, if it has one that can be found without a callback.
///
/// # Safety
/// The result must be used before any drop or poll.
#[inline(always)]
unsafe fn default_of(index: usize, function: &Function, linked: &Linked) -> Option<Raw> {
    let (positional, named) = (usize::from(linked.parameters.positional), usize::from(linked.parameters.named));
    // SAFETY: the slots and the dict's entries are counted, and the caller's promise covers the rest.
    unsafe {
        if index < positional {
            let defaults = Peek::new(function.defaults.peek()).if_usable().exact::<Tuple>()?.items();
            return Some(defaults.get((defaults.len() + index).checked_sub(positional)?)?.raw());
        }
        let defaults = Peek::new(function.keyword_defaults.peek()).if_usable().exact::<Dict>()?;
        let name = linked.local_names().get(index)?.as_value();
        // The entries are in the parameters' order, and it is usually the last parameters that have them.
        let likely = defaults.peek_at((defaults.peek_len() + index).wrapping_sub(named), name.raw());
        let default = if likely.is_empty() { defaults.peek_plainly(name)? } else { likely };
        Peek::new(default).secure().map(Borrow::raw).filter(|default| !default.is_empty())
    }
}

impl Frame {
    /// Fills the empty parameters of a new frame with copies of `args`. Says no, and leaves them empty, if it cannot.
    pub(crate) fn try_bind(&self, args: Args<'_>) -> bool {
        let linked = self.linked();
        // SAFETY: linking checked that the frame has a register for each parameter. `args` keeps its values alive, and
        // each is counted once more below.
        unsafe {
            let plan = Plan::of(self.function(), linked, Given::of(args), self.first_register());
            let is_bound = plan.is_some_and(|plan| plan.commit(None));
            if is_bound {
                args.values().iter().for_each(|value| std::mem::forget(value.clone()));
            } else {
                self.first_register().write_bytes(0, linked.parameters.count());
            }
            is_bound
        }
    }
}
