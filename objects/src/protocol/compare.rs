//! Comparing, hashing and truth.

use std::cmp::Ordering;

use crate::class::flags::traits;
use crate::prelude::*;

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

/// `left == right`, with no call for the lengths of most keys. `None` if it could take long.
#[inline(always)]
fn are_same_bytes(left: &[u8], right: &[u8]) -> Option<bool> {
    Some(match left.len() {
        len if len != right.len() => false,
        1..=3 => [0, left.len() / 2, left.len() - 1].iter().all(|at| left[*at] == right[*at]),
        4..=8 => left.first_chunk::<4>() == right.first_chunk() && left.last_chunk::<4>() == right.last_chunk(),
        9..=16 => left.first_chunk::<8>() == right.first_chunk() && left.last_chunk::<8>() == right.last_chunk(),
        len if len > LONGEST_PLAIN_TEXT => return None,
        _ => left == right,
    })
}

impl Value {
    /// The order of two values of the commonest types, found without a call.
    #[inline(always)]
    fn plain_order(&self, other: &Value) -> Option<Ordering> {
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
            let is_aloof = |value: &Value| {
                value.raw().is_int() || value.exact::<Str>().is_some() || value.class_data().compares_by_identity()
            };
            let is_none_beside_plain = || self.is_none() && is_aloof(other) || other.is_none() && is_aloof(self);
            let are_both_identities =
                self.class_data().compares_by_identity() && other.class_data().compares_by_identity();
            (are_both_identities || is_none_beside_plain()).then_some(false)
        }
    }

    /// `self comparison other`.
    #[inline]
    pub fn compare(&self, comparison: Comparison, other: &Value, t: &mut Thread) -> PyResult<Value> {
        match self.plain_order(other) {
            Some(order) => Ok(comparison.holds(order).into()),
            None => self.compare_by_methods(comparison, other, t),
        }
    }

    /// A method whose descriptor raises `AttributeError` counts as missing.
    #[inline(always)]
    fn call_comparison(&self, comparison: Comparison, other: &Value, t: &mut Thread) -> PyResult<Option<Value>> {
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

    #[inline(always)]
    pub(crate) fn plain_hash(&self) -> Option<i64> {
        match self.as_small_int() {
            Some(number) if (0..HASH_MODULUS).contains(&number) => Some(number),
            Some(number) => Some(Some(number % HASH_MODULUS).filter(|hash| *hash != -1).unwrap_or(-2)),
            None => self.exact::<Str>().map(|text| text.hash()).or_else(|| self.plain_hash_of_other()),
        }
    }

    #[inline(never)]
    fn plain_hash_of_other(&self) -> Option<i64> {
        if let Some(tuple) = self.as_tuple_key() {
            let is_leaf = |item: &Value| item.downcast::<Tuple>().is_none_or(|inner| inner.known_hash().is_some());
            let is_flat = || tuple.items().len() <= LONGEST_KEY && tuple.items().iter().all(is_leaf);
            tuple.known_hash().or_else(|| is_flat().then(|| tuple.hash_by(Value::plain_hash))?)
        } else if let Some(bytes) = self.exact::<Bytes>() {
            Some(bytes.hash())
        } else {
            (self.class_data().known_traits()? & traits::IDENTITY_HASH != 0).then(|| self.identity_hash())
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
        if let Some(flag) = self.as_bool() {
            Some(flag)
        } else if self.is_none() {
            Some(false)
        } else if let Some(number) = self.as_small_int() {
            Some(number != 0)
        } else if self.raw().is_float() {
            Some(self.raw().float() != 0.0)
        } else if self.header()?.class().is_always_true() {
            Some(true)
        } else {
            self.peek_len().map(|len| len != 0)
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
