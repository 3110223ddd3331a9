//! `_bisect`.

use pyweft_objects::prelude::*;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Functions::functions(), t)
}

/// The part of a sorted sequence to search, and how.
struct Search<'a> {
    sequence: &'a Value,
    low: isize,
    high: Option<isize>,
    key: Option<&'a Value>,
    goes_after_equals: bool,
}

impl Search<'_> {
    fn key_of(&self, item: Value, t: &mut Thread) -> PyResult<Value> {
        if let Some(key) = self.key { key.call1(&item, t) } else { Ok(item) }
    }

    fn place(&self, wanted: &Value, t: &mut Thread) -> PyResult<Value> {
        if self.low < 0 {
            return Err(value_error("lo must be non-negative"));
        }
        if self.sequence.is_a::<Dict>() {
            return Err(type_error(format!("{} is not a sequence", self.sequence.type_name())));
        }
        let high = self.high.filter(|high| *high != -1);
        let (mut low, mut high) = (self.low, high.map_or_else(|| self.sequence.len(t).map(|len| len as isize), Ok)?);
        while low < high {
            let middle = low.midpoint(high);
            let item = self.sequence.exact::<List>().and_then(|list| list.get(middle as usize));
            let item = self.key_of(item.map_or_else(|| self.sequence.get_item(&middle.into(), t), Ok)?, t)?;
            let is_after = match self.goes_after_equals {
                true => !wanted.satisfies(Comparison::Less, &item, t)?,
                false => item.satisfies(Comparison::Less, wanted, t)?,
            };
            (low, high) = if is_after { (middle + 1, high) } else { (low, middle) };
        }
        Ok(low.into())
    }

    fn insert(&self, item: &Value, t: &mut Thread) -> PyResult<Value> {
        let place = self.place(&self.key_of(item.clone(), t)?, t)?;
        self.sequence.call_method(name!("insert"), &[place, item.clone()], t).map(|_| Value::NONE)
    }
}

struct Functions;

macro_rules! searches {
    ($($(#[$doc:meta])* $name:ident $action:ident $goes_after_equals:literal;)*) => {
        #[functions("_bisect")]
        impl Functions {$(
            $(#[$doc])*
            fn $name(
                #[named] a: &Value,
                x: &Value,
                #[default(0)] lo: isize,
                hi: Nullable<isize>,
                #[keyword_only] key: Nullable<&Value>,
                t: &mut Thread,
            ) -> PyResult<Value> {
                Search { sequence: a, low: lo, high: hi.0, key: key.0, goes_after_equals: $goes_after_equals }.$action(x, t)
            }
        )*}
    };
}

searches! {
    /// Where `x` would go in the sorted sequence `a`, before any equal items.
    bisect_left place false;
    /// Where `x` would go in the sorted sequence `a`, after any equal items.
    bisect_right place true;
    /// Puts `x` into the sorted list `a`, before any equal items.
    insort_left insert false;
    /// Puts `x` into the sorted list `a`, after any equal items.
    insort_right insert true;
}
