//! Sending and receiving with ancillary data, such as descriptors.

use pyweft_objects::builtins::{BytesLike, WritableBuffer};
use pyweft_objects::prelude::*;
use pyweft_objects::text::extend;
use pyweft_system::descriptor;
use pyweft_system::socket::{self as os, Ancillary, Envelope, MSG_CTRUNC, SCM_RIGHTS, SOL_SOCKET};

use super::address;
use super::object::{Socket, room_for};
use crate::os::descriptors::Descriptors;

/// The size, by one of the system's measures, of an item with this much data.
pub fn measure(size: fn(usize) -> Option<usize>, length: isize) -> PyResult<usize> {
    usize::try_from(length).ok().and_then(size).ok_or_else(|| overflow_error("argument out of range"))
}

fn pack(items: &Value, t: &mut Thread) -> PyResult<Ancillary> {
    let (mut packed, mut items) = (Ancillary::default(), items.iterate(t)?);
    while let Some(item) = items.next(t)? {
        let fields = Tuple::class().as_value().call1(&item, t)?;
        let [level, kind, data] = fields.convert::<&Tuple>(t)?.items() else {
            return Err(type_error("sendmsg() ancillary data items must be (level, type, data)"));
        };
        let (level, kind, data) = (level.convert(t)?, kind.convert(t)?, data.convert::<BytesLike>(t)?);
        let mut data = data.to_vec(t)?;
        if (level, kind) == (SOL_SOCKET, SCM_RIGHTS) {
            let descriptors = Descriptors::of(t);
            for number in data.as_chunks_mut().0 {
                *number = descriptors.resolve(i32::from_ne_bytes(*number)).to_ne_bytes();
            }
        }
        memory::check(data.len())?;
        let pushed = packed.push(level, kind, &data);
        pushed.ok_or_else(|| Raised::new::<exceptions::OSError>("too much ancillary data"))?;
    }
    Ok(packed)
}

/// Records the descriptors that have come. Those past the limit are closed and reported, as the system does at its own.
fn admit(data: &[u8], flags: &mut i32, descriptors: &Descriptors) -> Vec<u8> {
    let mut admitted = Vec::new();
    for number in data.as_chunks().0.iter().copied().map(i32::from_ne_bytes) {
        if descriptors.open(|| Ok(number)).is_ok() {
            admitted.extend(number.to_ne_bytes());
        } else {
            _ = descriptor::close(number);
            *flags |= MSG_CTRUNC;
        }
    }
    admitted
}

fn unpack(envelope: &mut Envelope, t: &Thread) -> PyResult<Vec<Value>> {
    let items = envelope.ancillary.items().map(|(level, kind, data)| match (level, kind) {
        (SOL_SOCKET, SCM_RIGHTS) => (level, kind, admit(data, &mut envelope.flags, &Descriptors::of(t))),
        _ => (level, kind, data.to_vec()),
    });
    // Every descriptor is recorded before anything can fail.
    let items: Vec<_> = items.collect();
    items.into_iter().map(|(level, kind, data)| Ok((level, kind, Bytes::new(&data)?).into())).collect()
}

fn zeros(size: usize) -> PyResult<Vec<u8>> {
    let mut room = memory::with_capacity(size)?;
    room.resize(size, 0);
    Ok(room)
}

type Received<Data> = PyResult<(Data, Vec<Value>, i32, Value)>;

impl Socket {
    fn receive_message(&self, size: usize, ancillary_size: isize, flags: i32, t: &mut Thread) -> Received<Vec<u8>> {
        let ancillary_size = i32::try_from(ancillary_size).ok().and_then(|size| usize::try_from(size).ok());
        let ancillary = zeros(ancillary_size.ok_or_else(|| value_error("invalid ancillary data buffer length"))?)?;
        let (input, size, mut envelope) = (self.input(), room_for(size, flags), Envelope::new(ancillary));
        let (mut bytes, flags) = (memory::with_capacity(size)?, input.flags(flags));
        input.call(t, |socket| os::receive_message(socket, &mut bytes, size, flags, &mut envelope))?;
        Ok((bytes, unpack(&mut envelope, t)?, envelope.flags, address::to_python(&envelope.sender, t)?))
    }
}

#[methods(messages)]
impl Socket {
    /// Send the buffers as one message, with `(level, type, data)` items of ancillary data, and give the count.
    fn sendmsg(
        this: &Ref<Self>,
        buffers: &Value,
        ancdata: Option<&Value>,
        #[default(0)] flags: i32,
        address: Nullable<&Value>,
        t: &mut Thread,
    ) -> PyResult<usize> {
        let to = address.0.map(|address| Socket::address(this, address, "sendmsg", t)).transpose()?;
        let (mut bytes, mut buffers) = (Vec::new(), buffers.iterate(t)?);
        let limit = this.most_sent_at_once();
        while let Some(buffer) = buffers.next(t)? {
            let room = limit - bytes.len();
            buffer.convert::<BytesLike>(t)?.with(t, |more| extend(&mut bytes, &more[..more.len().min(room)]))??;
        }
        let (ancillary, none) =
            (ancdata.map(|items| pack(items, t)).transpose()?.unwrap_or_default(), Ancillary::default());
        let output = this.output();
        let flags = output.flags(flags);
        let count = output.transfer(bytes.len(), t, |socket, done| {
            os::send_message(socket, &bytes[done..], if done == 0 { &ancillary } else { &none }, flags, to.as_ref())
        })?;
        t.report_written(count, bytes.len())
    }

    /// Give a message's bytes, its ancillary data, its flags and its sender.
    fn recvmsg(
        &self,
        bufsize: isize,
        #[default(0)] ancbufsize: isize,
        #[default(0)] flags: i32,
        t: &mut Thread,
    ) -> Received<Ref<Bytes>> {
        let size = usize::try_from(bufsize).map_err(|_| value_error("negative buffer size in recvmsg()"))?;
        let (bytes, ancillary, flags, sender) = self.receive_message(size, ancbufsize, flags, t)?;
        Ok((Bytes::new(&bytes)?, ancillary, flags, sender))
    }

    /// As `recvmsg`, but fills the buffers in turn, and gives the count in place of the bytes.
    fn recvmsg_into(
        &self,
        buffers: &Value,
        #[default(0)] ancbufsize: isize,
        #[default(0)] flags: i32,
        t: &mut Thread,
    ) -> Received<usize> {
        let (mut targets, mut buffers) = (Vec::new(), buffers.iterate(t)?);
        while let Some(buffer) = buffers.next(t)? {
            memory::push(&mut targets, buffer.convert::<WritableBuffer>(t)?)?;
        }
        let size = targets.iter().map(|target| target.len()).sum();
        let (bytes, ancillary, flags, sender) = self.receive_message(size, ancbufsize, flags, t)?;
        let count = crate::os::io::deliver_in_turn(&bytes, &targets, t)?;
        Ok((count, ancillary, flags, sender))
    }
}
