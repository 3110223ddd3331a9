//! Comparing, hashing and truth.

use std::cmp::Ordering;

use crate::builtins::AnySet;
use crate::class::flags::traits;
use crate::prelude::*;
use crate::{Borrowed, Raw};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Less,
    LessEqual,
    Equal,
    NotEqual,
    Greater,
    GreaterEqual,
}

impl Comparison {
    pub const ALL: [Comparison; 6] = {
        use Comparison::*;
        [Less, LessEqual, Equal, NotEqual, Greater, GreaterEqual]
    };

    /// Whether it holds between two things in this order, or in none, as NaNs are.
    #[inline(always)]
    pub fn holds(self, order: impl Into<Option<Ordering>>) -> bool {
        let order = order.into();
        match self {
            Comparison::Less => order.is_some_and(Ordering::is_lt),
            Comparison::LessEqual => order.is_some_and(Ordering::is_le),
            Comparison::Equal => order.is_some_and(Ordering::is_eq),
            Comparison::NotEqual => !order.is_some_and(Ordering::is_eq),
            Comparison::Greater => order.is_some_and(Ordering::is_gt),
            Comparison::GreaterEqual => order.is_some_and(Ordering::is_ge),
        }
    }

    pub fn is_equality(self) -> bool {
        matches!(self, Comparison::Equal | Comparison::NotEqual)
    }

    pub fn reflected(self) -> Comparison {
        match self {
            Comparison::Less => Comparison::Greater,
            Comparison::LessEqual => Comparison::GreaterEqual,
            Comparison::Greater => Comparison::Less,
            Comparison::GreaterEqual => Comparison::LessEqual,
            equality => equality,
        }
    }

    pub fn symbol(self) -> &'static str {
        ["<", "<=", "==", "!=", ">", ">="][self as usize]
    }

    pub fn method(self) -> Name {
        match self {
            Comparison::Less => name!("__lt__"),
            Comparison::LessEqual => name!("__le__"),
            Comparison::Equal => name!("__eq__"),
            Comparison::NotEqual => name!("__ne__"),
            Comparison::Greater => name!("__gt__"),
            Comparison::GreaterEqual => name!("__ge__"),
        }
    }
}

/// Defines the table `comparisons` from `fn(&Value, &Value, Comparison, &mut Thread) -> PyResult<Value>`.
/// With `equality`, only `==` and `!=`.
#[macro_export]
macro_rules! comparisons {
    ($class:ty, $compare:expr) => {
        $crate::comparisons!($class, $compare, __lt__ Less, __le__ LessEqual, __eq__ Equal, __ne__ NotEqual, __gt__ Greater, __ge__ GreaterEqual);
    };
    ($class:ty, $compare:expr, equality) => {
        $crate::comparisons!($class, $compare, __eq__ Equal, __ne__ NotEqual);
    };
    ($class:ty, $compare:expr, $($method:ident $comparison:ident),*) => {
        #[$crate::prelude::methods(comparisons)]
        impl $class {
            $(fn $method(this: &$crate::Value, value: &$crate::Value, t: &mut $crate::Thread) -> $crate::PyResult<$crate::Value> {
                $compare(this, value, $crate::protocol::Comparison::$comparison, t)
            })*
        }
    };
}

/// Hashes of numbers are taken modulo this prime, so that equal numbers of any type hash alike.
pub const HASH_MODULUS: i64 = (1 << 61) - 1;

/// Larger tuples are compared and hashed by code that polls.
const LONGEST_KEY: usize = 16;
const MOST_ITEMS_IN_KEY: usize = 256;
/// How many items a tuple counts for beside its own, which keeps the recursion shallow.
const ITEMS_PER_TUPLE: usize = 8;

/// Longer texts are compared by code that polls.
const LONGEST_PLAIN_TEXT: usize = 16 << 10;

/// `left == right`, if telling takes no call, as it does not for the lengths of most keys.
#[inline(always)]
fn are_same_short_bytes(left: &[u8], right: &[u8]) -> Option<bool> {
    Some(match left.len() {
        len if len != right.len() => false,
        0 => true,
        len @ 1..=3 => left[0] == right[0] && left[len / 2] == right[len / 2] && left[len - 1] == right[len - 1],
        4..=8 => left.first_chunk::<4>() == right.first_chunk() && left.last_chunk::<4>() == right.last_chunk(),
        9..=16 => left.first_chunk::<8>() == right.first_chunk() && left.last_chunk::<8>() == right.last_chunk(),
        _ => return None,
    })
}

/// `left == right`. `None` if it could take long.
#[inline(always)]
fn are_same_bytes(left: &[u8], right: &[u8]) -> Option<bool> {
    are_same_short_bytes(left, right).or_else(|| (left.len() <= LONGEST_PLAIN_TEXT).then(|| left == right))
}

/// A kind of value that never equals one of another kind.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    Number,
    Text,
    Tuple,
    List,
    Dict,
    /// It equals only itself.
    Solitary,
}

impl Value {
    /// The order of two values of the commonest types, found without a call.
    #[inline(always)]
    pub(crate) fn plain_order(&self, other: &Value) -> Option<Ordering> {
        let (left, right) = (self.raw(), other.raw());
        if left.is_int() && right.is_int() {
            Some(left.int().cmp(&right.int()))
        } else if left.is_float() && right.is_float() {
            left.float().partial_cmp(&right.float())
        } else if let Some((left, right)) = self.as_bool().zip(other.as_bool()) {
            Some(left.cmp(&right))
        } else {
            let (left, right) = (self.exact::<Str>()?.as_bytes(), other.exact::<Str>()?.as_bytes());
            (left.len().min(right.len()) <= LONGEST_PLAIN_TEXT).then(|| left.cmp(right))
        }
    }

    /// The order of two such values, or of two tuples that differ in their first items, which are such values.
    #[inline(always)]
    pub fn order_without_callback(&self, other: &Value) -> Option<Ordering> {
        match (self.exact::<Tuple>(), other.exact::<Tuple>()) {
            (Some(left), Some(right)) => {
                left.items().first()?.plain_order(right.items().first()?).filter(|order| order.is_ne())
            }
            _ => self.plain_order(other),
        }
    }

    #[inline(always)]
    fn family(&self) -> Option<Family> {
        let Some(header) = self.header() else {
            let is_number = self.raw().is_int() || self.raw().is_float() || self.as_bool().is_some();
            return Some(if is_number { Family::Number } else { Family::Solitary });
        };
        Some(match header.class_pointer() {
            class if class == Str::CLASS => Family::Text,
            class if class.get().known_traits().is_some_and(|found| found & traits::SOLITARY != 0) => Family::Solitary,
            class if class == Tuple::CLASS => Family::Tuple,
            class if class == List::CLASS => Family::List,
            class if class == Dict::CLASS => Family::Dict,
            _ => return None,
        })
    }

    /// `self == other`, if that can be told without a call.
    #[inline(always)]
    pub fn equality_at_once(&self, other: &Value) -> Option<bool> {
        if let Some(left) = self.exact::<Str>()
            && let Some(right) = other.exact::<Str>()
        {
            return if self.is(other) { Some(true) } else { are_same_short_bytes(left.as_bytes(), right.as_bytes()) };
        }
        if self.raw().is_int() && other.raw().is_int() {
            return Some(self.is(other));
        }
        let (family, other_family) = (self.family()?, other.family()?);
        (family != other_family || family == Family::Solitary).then_some(self.is(other))
    }

    /// Equality as containers see it, if that can be told without a callback.
    #[inline(always)]
    pub fn plainly_equals(&self, other: &Value) -> Option<bool> {
        if self.is(other) || (self.raw().is_int() && other.raw().is_int()) {
            return Some(self.is(other));
        }
        match (self.exact::<Str>(), other.exact::<Str>()) {
            (Some(left), Some(right)) => are_same_bytes(left.as_bytes(), right.as_bytes()),
            _ => self.plainly_equals_other(other, &mut { MOST_ITEMS_IN_KEY }),
        }
    }

    /// The tuple, if it is known to compare and hash as tuples do.
    #[inline(always)]
    fn as_tuple_key(&self) -> Option<&Ref<Tuple>> {
        let is_plain = || self.class_data().known_traits().is_some_and(|found| found & traits::TUPLE_KEY != 0);
        self.exact().or_else(|| self.downcast().filter(|_| is_plain()))
    }

    /// For two objects that are not the same one. It looks at no more than `allowance` items.
    #[inline(never)]
    fn plainly_equals_other(&self, other: &Value, allowance: &mut usize) -> Option<bool> {
        if let Some((left, right)) = self.as_tuple_key().and_then(|left| Some((left, other.as_tuple_key()?))) {
            let (left, right) = (left.items(), right.items());
            *allowance = allowance.checked_sub(left.len() + ITEMS_PER_TUPLE)?;
            for (left, right) in left.iter().zip(right).filter(|(left, right)| !left.is(right)) {
                if (left.raw().is_int() && right.raw().is_int()) || !left.plainly_equals_other(right, allowance)? {
                    return Some(false);
                }
            }
            Some(left.len() == right.len())
        } else if let Some((left, right)) = self.exact::<Bytes>().zip(other.exact::<Bytes>()) {
            are_same_bytes(left.as_bytes(), right.as_bytes())
        } else if let Some(order) = self.plain_order(other) {
            Some(order.is_eq())
        } else {
            self.equality_at_once(other)
        }
    }

    /// `self comparison other`.
    #[inline]
    pub fn compare(&self, comparison: Comparison, other: &Value, t: &mut Thread) -> PyResult<Value> {
        match self.order_without_callback(other) {
            Some(order) => Ok(comparison.holds(order).into()),
            None => self.compare_by_methods(comparison, other, t),
        }
    }

    /// A method whose descriptor raises `AttributeError` counts as missing.
    #[inline(always)]
    fn call_comparison(&self, comparison: Comparison, other: &Value, t: &mut Thread) -> PyResult<Option<Value>> {
        if let Some(method) = self.class_data().shortcuts().and_then(|native| native.comparisons[comparison as usize]) {
            let operands = [self.borrowed(), other.borrowed()];
            return method.payload().call_unbound(Borrowed::as_values(&operands), &[], t).map(Some);
        }
        let Some(method) = self.class_data().lookup(comparison.method(), t) else { return Ok(None) };
        if method.class_data().has_flag(crate::class_flags::BINDS_SELF) || method.downcast::<crate::Builtin>().is_some()
        {
            return method.call_as_operator(self, other, t).map(Some);
        }
        let bound = method.bind(Some(self), self.class().as_value(), t).catch::<exceptions::AttributeError>()?;
        bound.map(|bound| bound.call1(other, t)).transpose()
    }

    fn compare_by_methods(&self, comparison: Comparison, other: &Value, t: &mut Thread) -> PyResult<Value> {
        t.check_stack(" in comparison")?;
        if let (Some(left), Some(right)) = (self.exact::<Tuple>(), other.exact::<Tuple>()) {
            return left.compare_to(right, comparison, t);
        }
        if comparison.is_equality() && [self, other].iter().all(|value| value.class_data().compares_by_identity()) {
            return Ok((self.is(other) == (comparison == Comparison::Equal)).into());
        }
        let (class, other_class) = (self.class_data(), other.class_data());
        let is_reflected_first = !std::ptr::eq(class, other_class) && other_class.is_subclass_of(class);
        for is_reflected in [is_reflected_first, !is_reflected_first] {
            let (this, comparison, argument) =
                if is_reflected { (other, comparison.reflected(), self) } else { (self, comparison, other) };
            if let Some(result) = this.call_comparison(comparison, argument, t)?
                && !result.is_not_implemented()
            {
                return Ok(result);
            }
        }
        if comparison.is_equality() {
            return Ok((self.is(other) == (comparison == Comparison::Equal)).into());
        }
        let (symbol, left, right) = (comparison.symbol(), self.type_name(), other.type_name());
        Err(type_error(format!("'{symbol}' not supported between instances of '{left}' and '{right}'")))
    }

    /// `bool(self comparison other)`.
    #[inline]
    pub fn satisfies(&self, comparison: Comparison, other: &Value, t: &mut Thread) -> PyResult<bool> {
        match self.plain_order(other) {
            Some(order) => Ok(comparison.holds(order)),
            None => self.compare_by_methods(comparison, other, t)?.is_true(t),
        }
    }

    /// `self is other or self == other`, as containers compare.
    #[inline]
    pub fn equals(&self, other: &Value, t: &mut Thread) -> PyResult<bool> {
        self.plainly_equals(other).map_or_else(|| self.compare_by_methods(Comparison::Equal, other, t)?.is_true(t), Ok)
    }

    /// The hash of a string or an integer, if that takes no work.
    #[inline(always)]
    pub(crate) fn known_hash(&self) -> Option<i64> {
        match self.exact::<Str>() {
            Some(text) => text.summary.known_hash(),
            None => self.as_small_int().filter(|number| (0..HASH_MODULUS).contains(number)),
        }
    }

    /// The hash, if that takes no callback.
    #[inline(always)]
    pub(crate) fn plain_hash(&self) -> Option<i64> {
        self.known_hash().or_else(|| Value::compute_plain_hash(self.borrowed()))
    }

    #[inline(never)]
    fn compute_plain_hash(this: Borrowed<'_>) -> Option<i64> {
        if let Some(text) = this.exact::<Str>() {
            Some(text.hash())
        } else if let Some(number) = this.as_small_int() {
            Some(Some(number % HASH_MODULUS).filter(|hash| *hash != -1).unwrap_or(-2))
        } else if this.class_data().known_traits().is_some_and(|found| found & traits::IDENTITY_HASH != 0) {
            Some(this.identity_hash())
        } else {
            this.plain_hash_of_sequence()
        }
    }

    #[inline(never)]
    fn plain_hash_of_sequence(&self) -> Option<i64> {
        if let Some(tuple) = self.as_tuple_key() {
            let is_leaf = |item: &Value| item.downcast::<Tuple>().is_none_or(|inner| inner.known_hash().is_some());
            let is_flat = || tuple.items().len() <= LONGEST_KEY && tuple.items().iter().all(is_leaf);
            tuple.known_hash().or_else(|| is_flat().then(|| tuple.hash_by(Value::plain_hash))?)
        } else {
            self.exact::<Bytes>().map(|bytes| bytes.hash())
        }
    }

    #[inline]
    pub fn hash(&self, t: &mut Thread) -> PyResult<i64> {
        self.plain_hash().map_or_else(|| self.hash_by_method(t), Ok)
    }

    /// As `hash`, but a `TypeError` says that the value cannot be a `role`, such as "dict key".
    #[inline(always)]
    pub fn hash_as_key(&self, role: &str, t: &mut Thread) -> PyResult<i64> {
        self.plain_hash().map_or_else(|| self.hash_by_method(t).map_err(|raised| self.unusable_as(role, raised, t)), Ok)
    }

    #[cold]
    fn unusable_as(&self, role: &str, raised: Raised, t: &mut Thread) -> Raised {
        match raised.as_value().is_exactly::<exceptions::TypeError>().then(|| raised.as_value().str(t)) {
            Some(Ok(reason)) => {
                type_error(format!("cannot use '{}' as a {role} ({reason})", self.class().dotted_name()))
            }
            _ => raised,
        }
    }

    fn hash_by_method(&self, t: &mut Thread) -> PyResult<i64> {
        if let Some(tuple) = self.exact::<Tuple>() {
            return tuple.hash(t);
        }
        if self.class_data().traits(t) & traits::IDENTITY_HASH != 0 {
            return Ok(self.identity_hash());
        }
        let Some(method) = self.class_data().lookup(name!("__hash__"), t).and_then(Value::unless_none) else {
            return Err(type_error(format!("unhashable type: '{}'", self.type_name())));
        };
        let result = method.call_as_method(self, Args::NONE, t)?;
        let hash = match result.as_i64() {
            Some(hash) => hash,
            None => {
                let number = result.as_big().ok_or_else(|| type_error("__hash__ method should return an integer"))?;
                i64::try_from(&*number % IBig::from(HASH_MODULUS)).unwrap_or_default()
            }
        };
        Ok(if hash == -1 { -2 } else { hash })
    }

    /// The hash of an object that equals only itself. It fits an inline integer.
    #[inline(always)]
    pub fn identity_hash(&self) -> i64 {
        let identity = self.identity();
        (identity >> 4 ^ (identity & 15) << 48) as i64
    }

    /// The truth of a value of the commonest types, found without a call and unseen by an observer.
    #[inline(always)]
    pub fn plain_truth(&self) -> Option<bool> {
        if let Some(header) = self.header() {
            if header.class().is_always_true() { Some(true) } else { self.peek_len().map(|len| len != 0) }
        } else if let Some(number) = self.as_small_int() {
            Some(number != 0)
        } else if self.raw().is_float() {
            Some(self.raw().float() != 0.0)
        } else {
            (self.raw().bits() <= Raw::TRUE.bits()).then_some(self.raw() == Raw::TRUE)
        }
    }

    /// `bool(self)`.
    #[inline]
    pub fn is_true(&self, t: &mut Thread) -> PyResult<bool> {
        self.plain_truth()
            .filter(|_| !(t.is_stepping() && self.is_shared()))
            .map_or_else(|| self.is_true_by_methods(t), Ok)
    }

    fn is_true_by_methods(&self, t: &mut Thread) -> PyResult<bool> {
        if let Some(set) = AnySet::exactly(self) {
            return Ok(set.len(t) != 0);
        }
        match self.class_data().lookup(name!("__bool__"), t) {
            None => Ok(self.try_len(t)? != Some(0)),
            Some(method) if method.is_none() => {
                Err(type_error(format!("'{}' cannot be interpreted as a boolean", self.type_name())))
            }
            Some(method) => {
                let result = method.call_as_method(self, Args::NONE, t)?;
                result
                    .as_bool()
                    .ok_or_else(|| type_error(format!("__bool__ should return bool, returned {}", result.type_name())))
            }
        }
    }
}
