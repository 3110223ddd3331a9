//! The digits of an encoding that has more than one alphabet.

use pyweft_objects::prelude::*;

/// An argument that is `N` bytes: the digits in the order of their values.
pub struct Alphabet<'a, const N: usize> {
    pub digits: &'a [u8; N],
}

impl<'a, const N: usize> FromArg<'a> for Alphabet<'a, N> {
    fn from_arg(value: &'a Value, site: Site, _: &mut Thread) -> PyResult<Self> {
        let bytes = value.downcast::<Bytes>().ok_or_else(|| site.must_be("bytes", value))?;
        let digits = bytes.as_bytes().try_into().map_err(|_| value_error(format!("alphabet must have length {N}")))?;
        Ok(Alphabet { digits })
    }
}

impl<const N: usize> Alphabet<'_, N> {
    /// The value of each byte as a digit.
    pub fn values(&self) -> [Option<u8>; 256] {
        let mut values = [None; 256];
        self.digits.iter().zip(0..).for_each(|(digit, value)| values[usize::from(*digit)] = Some(value));
        values
    }
}
