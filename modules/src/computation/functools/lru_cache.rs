//! What `functools.lru_cache` wraps a function in. The order of its dict is the order of use.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::dict_attribute;
use pyweft_objects::prelude::*;
use pyweft_objects::thread::Access;

/// In a key, this class itself parts the positional arguments from the keyword ones.
#[class(name = "_keyword_mark", module = "functools")]
struct KeywordMark;

/// A function that remembers its latest results.
#[derive(Trace)]
#[class(
    name = "_lru_cache_wrapper", module = "functools", dict, weakrefs, binds_self, call = CachedFunction::call_object,
    methods = [methods, dict_attribute]
)]
pub struct CachedFunction {
    function: Value,
    results: Ref<Dict>,
    limit: Option<usize>,
    is_typed: bool,
    info_class: Value,
    hits: AtomicU64,
    misses: AtomicU64,
}

dict_attribute!(CachedFunction);

impl CachedFunction {
    fn call_object(this: &Value, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        this.convert::<&Self>(t)?.__call__(args, t)
    }

    fn key_for(&self, args: Args<'_>) -> PyResult<Value> {
        if !self.is_typed && !args.has_keywords() {
            return match args.values() {
                [only] if only.is_exactly::<Int>() || only.is_exactly::<Str>() => Ok(only.clone()),
                values => Tuple::from_slice(values).map(Value::from),
            };
        }
        let mut parts = memory::copy(args.positional())?;
        parts.extend(args.has_keywords().then(|| KeywordMark::class().into()));
        parts.extend(args.keywords().iter().flat_map(|(name, value)| [name.into(), value.clone()]));
        parts.extend(args.values().iter().filter(|_| self.is_typed).map(|value| value.class().into()));
        Tuple::new(parts).map(Value::from)
    }
}

#[methods]
impl CachedFunction {
    fn __new__(
        class: &Ref<Type>,
        #[named] user_function: Value,
        maxsize: &Value,
        typed: bool,
        cache_info_type: Value,
        t: &mut Thread,
    ) -> PyResult<Ref<Self>> {
        if !user_function.is_callable(t) {
            return Err(type_error("the first argument must be callable"));
        }
        let limit = match maxsize {
            _ if maxsize.is_none() => None,
            _ if !maxsize.has_special(name!("__index__"), t) => {
                return Err(type_error("maxsize should be integer or None"));
            }
            _ => Some(maxsize.to_isize::<exceptions::OverflowError>(t)?.max(0) as usize),
        };
        let (function, is_typed, info_class) = (user_function, typed, cache_info_type);
        let (results, hits, misses) = (Dict::new(), 0.into(), 0.into());
        Ref::with_class(class, CachedFunction { function, results, limit, is_typed, info_class, hits, misses })
    }

    fn __call__(&self, args: Args<'_>, t: &mut Thread) -> PyResult<Value> {
        t.observe(&self.hits, Access::AddToState);
        if self.limit == Some(0) {
            self.misses.fetch_add(1, Relaxed);
            return self.function.call_with(args, t);
        }
        let key = self.key_for(args)?;
        let hash = key.hash(t)?;
        let known = match self.limit {
            Some(_) => self.results.move_to_end(&key, hash, true, t)?,
            None => self.results.get_hashed(&key, hash, t)?,
        };
        if let Some(result) = known {
            self.hits.fetch_add(1, Relaxed);
            return Ok(result);
        }
        self.misses.fetch_add(1, Relaxed);
        let result = self.function.call_with(args, t)?;
        self.results.insert_hashed(key, hash, result.clone(), t)?;
        if let Some(limit) = self.limit {
            self.results.pop_first_beyond(limit, t)?;
        }
        Ok(result)
    }

    fn __get__(this: &Value, instance: &Value, owner: Nullable<&Value>) -> PyResult<Value> {
        super::bind(this, instance, owner)
    }

    /// The hits, the misses, the most results that are kept, and how many are kept now.
    fn cache_info(&self, t: &mut Thread) -> PyResult<Value> {
        t.observe(&self.hits, Access::ReadState);
        let (hits, misses) = (self.hits.load(Relaxed), self.misses.load(Relaxed));
        self.info_class.call(&[hits.into(), misses.into(), self.limit.into(), self.results.len().into()], t)
    }

    /// Forgets the results and the counts.
    fn cache_clear(&self, t: &mut Thread) -> PyResult<()> {
        t.observe(&self.hits, Access::WriteState);
        self.hits.store(0, Relaxed);
        self.misses.store(0, Relaxed);
        self.results.clear(t)
    }

    fn __reduce__(this: &Value, t: &mut Thread) -> PyResult<Value> {
        this.get_attr(name!("__qualname__"), t)
    }

    fn __copy__(this: &Value) -> &Value {
        this
    }

    fn __deepcopy__(this: &Value, _memo: &Value) -> Value {
        this.clone()
    }
}
