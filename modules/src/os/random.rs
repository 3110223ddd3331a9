//! `_random`: the Mersenne Twister, whose sequence for a given seed programs rely on.

use std::hash::{BuildHasher, RandomState};

use dashu_int::UBig;
use pyweft_objects::builtins::huge;
use pyweft_objects::prelude::*;

const WORDS: usize = 624;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_class::<Random>(t)
}

/// MT19937, by Matsumoto and Nishimura.
#[derive(Clone, Trace)]
#[trace(copy = Twister::copy)]
struct Twister {
    words: [u32; WORDS],
    used: usize,
    /// The program did not choose the seed.
    is_unseeded: bool,
}

impl Twister {
    /// Each copy of a template gets a sequence of its own, unless the program has chosen one.
    fn copy(&self, _: &Thread) -> Copied<Twister> {
        if !self.is_unseeded {
            return Ok(self.clone());
        }
        let keys = RandomState::new();
        Ok(Twister { words: std::array::from_fn(|index| keys.hash_one(index) as u32), used: WORDS, is_unseeded: true })
    }

    fn seeded(key: &[u32], t: &mut Thread) -> PyResult<Twister> {
        let spread = |word: u32, factor: u32| (word ^ word >> 30).wrapping_mul(factor);
        let mut words = [19_650_218; WORDS];
        for index in 1..WORDS {
            words[index] = spread(words[index - 1], 1_812_433_253).wrapping_add(index as u32);
        }
        let mut places = (1..WORDS).cycle();
        let mut stir = |index: usize, factor: u32, added: u32| {
            words[index] = (words[index] ^ spread(words[index - 1], factor)).wrapping_add(added);
            if index == WORDS - 1 {
                words[0] = words[index];
            }
        };
        for ((position, part), index) in key.iter().enumerate().cycle().take(WORDS.max(key.len())).zip(&mut places) {
            t.poll()?;
            stir(index, 1_664_525, part.wrapping_add(position as u32));
        }
        places.take(WORDS - 1).for_each(|index| stir(index, 1_566_083_941, (index as u32).wrapping_neg()));
        words[0] = 1 << 31;
        Ok(Twister { words, used: WORDS, is_unseeded: false })
    }

    #[cold]
    fn twist(&mut self) {
        for index in 0..WORDS {
            let joined = self.words[index] & 1 << 31 | self.words[(index + 1) % WORDS] & !(1 << 31);
            self.words[index] = self.words[(index + 397) % WORDS] ^ joined >> 1 ^ ((joined & 1) * 0x9908_b0df);
        }
        self.used = 0;
    }

    /// From 1 to 32 random bits.
    #[inline]
    fn bits(&mut self, count: usize) -> u32 {
        if self.used >= WORDS {
            self.twist();
        }
        let mut word = self.words[self.used];
        self.used += 1;
        word ^= word >> 11;
        word ^= word << 7 & 0x9d2c_5680;
        word ^= word << 15 & 0xefc6_0000;
        (word ^ word >> 18) >> (32 - count)
    }
}

/// A generator of pseudo-random numbers. It is not fit for secrets.
#[derive(Trace)]
#[class(module = "_random", subclassable, methods)]
pub struct Random {
    twister: Locked<Twister>,
}

/// `random.gauss` draws two values, and keeps one for its next call. The copies of a template must not all get that one.
pub fn forget_spare_values(t: &mut Thread) -> PyResult<()> {
    for object in pyweft_objects::collector::all_objects(t)? {
        if object.downcast::<Random>().is_some_and(|random| random.twister.lock(t).is_unseeded) {
            // A generator that refuses the attribute has no spare value.
            _ = object.set_attr(name!("gauss_next"), (), t);
        }
    }
    Ok(())
}

#[methods]
impl Random {
    fn __new__(class: &Ref<Type>, _args: Args) -> PyResult<Ref<Random>> {
        Ref::with_class(
            class,
            Random { twister: Locked::new(Twister { words: [0; WORDS], used: 0, is_unseeded: false }) },
        )
    }

    fn __init__(&self, seed: Nullable<&Value>, t: &mut Thread) -> PyResult<()> {
        self.seed(seed, t)
    }

    /// Starts afresh from an int, from the hash of anything else, or from the system's entropy.
    fn seed(&self, n: Nullable<&Value>, t: &mut Thread) -> PyResult<()> {
        let bytes = match n.0.map(|seed| (seed, seed.as_big())) {
            None => match t.observer().and_then(|observer| observer.seed(t)) {
                Some(seed) => seed.to_le_bytes().into(),
                None => crate::os::posix::random_bytes(4 * WORDS, t)?,
            },
            Some((_, Some(number))) => {
                huge::check_copies(3, &[&number])?;
                huge::magnitude(&number).to_le_bytes().into()
            }
            Some((seed, None)) => UBig::from(seed.hash(t)? as u64).to_le_bytes().into(),
        };
        let word = |bytes: &[u8]| bytes.iter().rfold(0, |word, byte| word << 8 | u32::from(*byte));
        let key = if bytes.is_empty() {
            vec![0]
        } else {
            memory::collect(bytes.len().div_ceil(4), bytes.chunks(4).map(word))?
        };
        let twister = Twister::seeded(&key, t)?;
        *self.twister.lock(t) = Twister { is_unseeded: n.0.is_none(), ..twister };
        Ok(())
    }

    /// A float from 0 up to but not including 1.
    fn random(&self, t: &mut Thread) -> f64 {
        let mut twister = self.twister.lock(t);
        (u64::from(twister.bits(27)) << 26 | u64::from(twister.bits(26))) as f64 / (1_u64 << 53) as f64
    }

    /// An int made of `k` random bits.
    fn getrandbits(&self, k: IBig, t: &mut Thread) -> PyResult<Value> {
        let count = match usize::try_from(&k) {
            Ok(0) => return Ok(0.into()),
            Ok(count @ ..=32) => return Ok(self.twister.lock(t).bits(count).into()),
            Ok(count) => count,
            Err(_) if k < IBig::ZERO => return Err(value_error("Cannot convert negative int")),
            Err(_) => return Err(overflow_error("Python int too large for C uint64_t")),
        };
        huge::check_bits(count.saturating_mul(2))?;
        let mut bytes = memory::with_capacity(count / 8 + 4)?;
        for done in (0..count).step_by(32) {
            t.poll()?;
            bytes.extend(self.twister.lock(t).bits((count - done).min(32)).to_le_bytes());
        }
        Ok(IBig::from(UBig::from_le_bytes(&bytes)).into())
    }

    /// The whole state, as a tuple of ints.
    fn getstate(&self, t: &mut Thread) -> PyResult<Ref<Tuple>> {
        let twister = self.twister.lock(t);
        Tuple::new(twister.words.iter().map(|word| Value::from(*word)).chain([twister.used.into()]).collect::<Vec<_>>())
    }

    /// Goes back to a state that `getstate` gave.
    fn setstate(&self, state: &Value, t: &mut Thread) -> PyResult<()> {
        let state = state.downcast::<Tuple>().ok_or_else(|| type_error("state vector must be a tuple"))?.items();
        if state.len() != WORDS + 1 {
            return Err(value_error("state vector is the wrong size"));
        }
        let mut words = [0; WORDS];
        for (word, item) in words.iter_mut().zip(state) {
            *word = item.convert::<u64>(t)? as u32;
        }
        let used = usize::try_from(state[WORDS].convert::<i64>(t)?).ok().filter(|used| *used <= WORDS);
        *self.twister.lock(t) =
            Twister { words, used: used.ok_or_else(|| value_error("invalid state"))?, is_unseeded: false };
        Ok(())
    }
}
