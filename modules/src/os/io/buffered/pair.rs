//! `BufferedRWPair`.

use pyweft_objects::prelude::*;

use super::{BufferedReader, BufferedWriter};
use crate::os::io::base::BufferedIOBase;
use crate::os::io::{DEFAULT_BUFFER_SIZE, finally};

/// Joins a raw stream that is read and one that is written, such as the two ends of a connection.
#[derive(Trace, Default)]
#[class(module = "_io", base = BufferedIOBase, subclassable, methods)]
pub struct BufferedRWPair {
    reader: Slot,
    writer: Slot,
}

fn forward(half: &Slot, method: Name, args: &[Value], t: &mut Thread) -> PyResult<Value> {
    half.get().ok_or_else(|| value_error("I/O operation on uninitialized object"))?.call_method(method, args, t)
}

#[methods]
impl BufferedRWPair {
    fn __new__(class: &Ref<Type>, _args: Args<'_>) -> PyResult<Ref<Self>> {
        Ref::with_class(class, Self::default())
    }

    fn __init__(
        &self,
        reader: &Value,
        writer: &Value,
        #[shown("131072")] buffer_size: Option<isize>,
        t: &mut Thread,
    ) -> PyResult<()> {
        let size = buffer_size.map_or(Value::from(DEFAULT_BUFFER_SIZE), Value::from);
        crate::os::io::base::require(writer, name!("writable"), t)?;
        let reader = BufferedReader::class().as_value().call2(reader, &size, t)?;
        let writer = BufferedWriter::class().as_value().call2(writer, &size, t)?;
        self.reader.set(reader, t);
        self.writer.set(writer, t);
        Ok(())
    }

    fn read(&self, #[rest] args: &[Value], t: &mut Thread) -> PyResult<Value> {
        forward(&self.reader, name!("read"), args, t)
    }

    fn read1(&self, #[rest] args: &[Value], t: &mut Thread) -> PyResult<Value> {
        forward(&self.reader, name!("read1"), args, t)
    }

    fn readinto(&self, #[rest] args: &[Value], t: &mut Thread) -> PyResult<Value> {
        forward(&self.reader, name!("readinto"), args, t)
    }

    fn readinto1(&self, #[rest] args: &[Value], t: &mut Thread) -> PyResult<Value> {
        forward(&self.reader, name!("readinto1"), args, t)
    }

    fn peek(&self, #[rest] args: &[Value], t: &mut Thread) -> PyResult<Value> {
        forward(&self.reader, name!("peek"), args, t)
    }

    fn readable(&self, t: &mut Thread) -> PyResult<Value> {
        forward(&self.reader, name!("readable"), &[], t)
    }

    fn write(&self, #[rest] args: &[Value], t: &mut Thread) -> PyResult<Value> {
        forward(&self.writer, name!("write"), args, t)
    }

    fn flush(&self, t: &mut Thread) -> PyResult<Value> {
        forward(&self.writer, name!("flush"), &[], t)
    }

    fn writable(&self, t: &mut Thread) -> PyResult<Value> {
        forward(&self.writer, name!("writable"), &[], t)
    }

    fn close(&self, t: &mut Thread) -> PyResult<Value> {
        let written = forward(&self.writer, name!("close"), &[], t).map(drop);
        finally(written, forward(&self.reader, name!("close"), &[], t), t)
    }

    fn isatty(&self, t: &mut Thread) -> PyResult<Value> {
        // Nested pairs can have exponentially many halves.
        t.poll()?;
        match forward(&self.writer, name!("isatty"), &[], t)? {
            answer if answer.as_bool() == Some(false) => forward(&self.reader, name!("isatty"), &[], t),
            answer => Ok(answer),
        }
    }

    #[getter]
    fn closed(&self, t: &mut Thread) -> PyResult<Value> {
        let writer = self.writer.get().ok_or_else(|| runtime_error("the BufferedRWPair has not been initialized"))?;
        writer.get_attr(name!("closed"), t)
    }
}
