//! Reading a format into runs of fields.

use pyweft_objects::prelude::*;
use smallvec::SmallVec;

use super::field::Field;
use super::struct_error;

#[derive(Clone, Copy)]
struct Run {
    field: Field,
    offset: usize,
    count: usize,
}

/// Where each value goes.
#[derive(Clone, Default)]
pub(super) struct Layout {
    runs: SmallVec<[Run; 6]>,
    pub size: usize,
    value_count: usize,
}

pub(super) fn format_bytes<'a>(format: &'a Value, t: &mut Thread) -> PyResult<&'a [u8]> {
    match format.downcast::<Str>() {
        Some(text) if text.is_ascii() => Ok(text.as_bytes()),
        Some(text) => pyweft_objects::text::encode(text, "ascii", "strict", t).map(|_| text.as_bytes()),
        None => format.downcast::<Bytes>().map(|bytes| bytes.as_bytes()).ok_or_else(|| {
            type_error(format!("Struct() argument 1 must be a str or bytes object, not {}", format.class().name()))
        }),
    }
}

impl FromArg<'_> for Layout {
    fn from_arg(value: &Value, _: Site, t: &mut Thread) -> PyResult<Layout> {
        let format = format_bytes(value, t)?;
        if format.contains(&0) {
            return Err(struct_error("embedded null character"));
        }
        let (order, codes) = match format {
            [order @ (b'@' | b'=' | b'<' | b'>' | b'!'), codes @ ..] => (*order, codes),
            _ => (b'@', format),
        };
        memory::check(codes.len().saturating_mul(2 * size_of::<Run>()))?;
        let too_long = || struct_error("total struct size too long");
        let (mut layout, mut repeat) = (Layout::default(), None::<isize>);
        for code in codes {
            t.poll()?;
            match code {
                b'0'..=b'9' => {
                    let grown =
                        repeat.unwrap_or(0).checked_mul(10).and_then(|tens| tens.checked_add((code - b'0').into()));
                    repeat = Some(grown.ok_or_else(too_long)?);
                }
                b' ' | b'\t'..=b'\r' if repeat.is_none() => {}
                _ => {
                    let field = Field::of(*code, order).ok_or_else(|| struct_error("bad char in struct format"))?;
                    layout.add(field, repeat.take().unwrap_or(1) as usize, order == b'@').ok_or_else(too_long)?;
                }
            }
        }
        repeat.map_or(Ok(layout), |_| Err(struct_error("repeat count given without format specifier")))
    }
}

impl Layout {
    /// What it holds outside itself.
    pub fn footprint(&self) -> usize {
        if self.runs.spilled() { self.runs.capacity() * size_of::<Run>() } else { 0 }
    }

    /// `None` if the layout grows too long.
    fn add(&mut self, mut field: Field, mut count: usize, is_aligned: bool) -> Option<()> {
        let offset = if is_aligned { self.size.next_multiple_of(field.alignment()) } else { self.size };
        self.size = field.size.checked_mul(count)?.checked_add(offset).filter(|size| *size <= isize::MAX as usize)?;
        match field.code {
            b'x' => return Some(()),
            b's' | b'p' => (field.size, count) = (count, 1),
            _ => {}
        }
        self.value_count += count;
        self.runs.push(Run { field, offset, count });
        Some(())
    }

    fn fields(&self) -> impl Iterator<Item = (Field, std::ops::Range<usize>)> {
        self.runs.iter().flat_map(|&Run { field, offset, count }| {
            (0..count).map(move |index| (field, offset + index * field.size..offset + (index + 1) * field.size))
        })
    }

    pub fn check_count(&self, values: &[Value], function: &str) -> PyResult<()> {
        if values.len() == self.value_count {
            return Ok(());
        }
        Err(struct_error(format!("{function} expected {} items for packing (got {})", self.value_count, values.len())))
    }

    pub fn pack(&self, values: &[Value], function: &str, t: &mut Thread) -> PyResult<Vec<u8>> {
        self.check_count(values, function)?;
        let mut bytes = pyweft_objects::text::repeat(&[0], self.size, t)?;
        for ((field, span), value) in self.fields().zip(values) {
            t.poll()?;
            field.pack(value, &mut bytes[span], t)?;
        }
        Ok(bytes)
    }

    /// `bytes` has the layout's size.
    pub fn unpack(&self, bytes: &[u8], t: &mut Thread) -> PyResult<Ref<Tuple>> {
        let mut values = memory::with_capacity(self.value_count)?;
        for (field, span) in self.fields() {
            t.poll()?;
            values.push(field.unpack(&bytes[span])?);
        }
        Tuple::new(values)
    }
}
