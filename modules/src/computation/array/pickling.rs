//! Copying and pickling arrays. A pickle names the layout of its items, so that any machine can read it.

use pyweft_objects::prelude::*;

use super::Array;
use super::item::ItemType;
use crate::computation::r#struct::Field;

/// Each layout, by its number in pickles: its byte order, then its code in `struct`, or `u` or `w` for UTF-16 or 32.
const LAYOUTS: [&[u8; 2]; 22] = [
    b"=B", b"=b", b"<H", b">H", b"<h", b">h", b"<I", b">I", b"<i", b">i", b"<Q", b">Q", b"<q", b">q", b"<f", b">f",
    b"<d", b">d", b"<u", b">u", b"<w", b">w",
];

fn layout_number(kind: ItemType) -> usize {
    let code = match (kind.code, kind.size) {
        ('u', _) => b'w',
        ('l', 4) => b'i',
        ('L', 4) => b'I',
        ('l', _) => b'q',
        ('L', _) => b'Q',
        (code, _) => code as u8,
    };
    let foreign = if cfg!(target_endian = "big") { b'<' } else { b'>' };
    LAYOUTS.iter().position(|[order, known]| *known == code && *order != foreign).unwrap_or_default()
}

#[methods(pickling)]
impl Array {
    /// A copy.
    fn __copy__(&self, t: &mut Thread) -> PyResult<Ref<Array>> {
        Ok(Ref::new(Array::new(self.kind, self.storage.to_vec(t)?)))
    }

    /// A copy.
    fn __deepcopy__(&self, _memo: &Value, t: &mut Thread) -> PyResult<Ref<Array>> {
        self.__copy__(t)
    }

    fn __reduce_ex__(this: &Ref<Self>, protocol: i64, t: &mut Thread) -> PyResult<Value> {
        let (class, state) = (this.as_value().class(), this.as_value().find_attr(name!("__dict__"), t)?);
        if protocol < 3 {
            return Ok((class, (this.typecode(), this.tolist(t)?), state).into());
        }
        let arguments = (class, this.typecode(), layout_number(this.kind), this.tobytes(t)?);
        Ok((t.import_from("array", "_array_reconstructor")?, arguments, state).into())
    }
}

pub struct Pickling;

#[functions("array")]
impl Pickling {
    /// Makes an array from what its `__reduce_ex__` gave.
    fn _array_reconstructor(
        arraytype: &Ref<Type>,
        typecode: &Value,
        mformat_code: i32,
        items: &Ref<Bytes>,
        t: &mut Thread,
    ) -> PyResult<Ref<Array>> {
        if !arraytype.is_subclass_of(Array::class()) {
            return Err(type_error(format!("{} is not a subtype of array.array", arraytype.full_name())));
        }
        let kind = ItemType::named_by(typecode, "_array_reconstructor() argument 2")?;
        let layout = LAYOUTS.get(mformat_code as usize);
        let &&[order, code] =
            layout.ok_or_else(|| value_error("third argument must be a valid machine format code."))?;
        let array = Ref::with_class(arraytype, Array::new(kind, Vec::new()))?;
        match Field::of(code, order) {
            _ if mformat_code as usize == layout_number(kind) => array.frombytes(items.clone().into(), t)?,
            Some(field) if items.as_bytes().len().is_multiple_of(field.size) => {
                for item in items.as_bytes().chunks_exact(field.size) {
                    t.poll()?;
                    array.append(&field.unpack(item)?, t)?;
                }
            }
            Some(_) => return Err(value_error("string length is not a multiple of itemsize")),
            None => {
                let encoding =
                    format!("utf-{}-{}", if code == b'u' { 16 } else { 32 }, if order == b'<' { "le" } else { "be" });
                array.fill_from(
                    pyweft_objects::text::decode(items.as_bytes(), &encoding, "surrogatepass", t)?.as_value(),
                    t,
                )?;
            }
        }
        Ok(array)
    }
}
