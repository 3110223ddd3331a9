//! Sending and receiving with ancillary data, such as descriptors.

use pyweft_objects::builtins::{BytesLike, WritableBuffer};
use pyweft_objects::prelude::*;
use pyweft_objects::text::extend;
use pyweft_system::socket as os;

use super::address;
use super::object::{Direction, LARGEST_RECEIPT, Socket};

/// Each item of ancillary data starts with its length as a word, then its level and its type.
const HEADER: usize = size_of::<libc::cmsghdr>();
const WORD: usize = size_of::<usize>();

/// The size of an item with this much data, and with the padding after it too.
pub fn item_sizes(length: isize) -> PyResult<(usize, usize)> {
    let sizes = usize::try_from(length).ok().map(|length| (HEADER + length, HEADER + length.next_multiple_of(WORD)));
    sizes.filter(|(_, padded)| i32::try_from(*padded).is_ok()).ok_or_else(|| overflow_error("argument out of range"))
}

fn pack(items: &Value, t: &mut Thread) -> PyResult<Vec<u8>> {
    let (mut packed, mut items) = (Vec::new(), items.iterate(t)?);
    while let Some(item) = items.next(t)? {
        let fields = Tuple::class().as_value().call1(&item, t)?;
        let [level, kind, data] = fields.convert::<&Tuple>(t)?.items() else {
            return Err(type_error("sendmsg() ancillary data items must be (level, type, data)"));
        };
        let [level, kind] = [level.convert::<i32>(t)?, kind.convert(t)?].map(i32::to_ne_bytes);
        let data = data.convert::<BytesLike>(t)?.to_vec(t)?;
        let (length, padded) = item_sizes(data.len() as isize)?;
        for part in [&length.to_ne_bytes()[..], &level, &kind, &data, &[0; WORD][..padded - length]] {
            extend(&mut packed, part)?;
        }
    }
    Ok(packed)
}

fn unpack(mut packed: &[u8]) -> PyResult<Vec<Value>> {
    let mut items = Vec::new();
    while let Some((length, rest)) = packed.split_first_chunk()
        && let Some((level, rest)) = rest.split_first_chunk()
        && let Some((kind, rest)) = rest.split_first_chunk()
    {
        let length = usize::from_ne_bytes(*length).saturating_sub(HEADER).min(rest.len());
        items.push((i32::from_ne_bytes(*level), i32::from_ne_bytes(*kind), Bytes::new(&rest[..length])?).into());
        packed = rest.get(length.next_multiple_of(WORD)..).unwrap_or_default();
    }
    Ok(items)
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
        let mut ancillary = zeros(ancillary_size.ok_or_else(|| value_error("invalid ancillary data buffer length"))?)?;
        let (mut bytes, terms) = (zeros(size.min(LARGEST_RECEIPT))?, (Direction::In, flags, self.deadline()));
        let (flags, sender) =
            self.persist(terms, t, |number| os::receive_message(number, &mut bytes, &mut ancillary, flags))?;
        Ok((bytes, unpack(&ancillary)?, flags, address::to_python(&sender, t)?))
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
        while let Some(buffer) = buffers.next(t)? {
            // A stream takes only what it has room for, so copying the rest would be wasted.
            let room = LARGEST_RECEIPT - bytes.len();
            buffer.convert::<BytesLike>(t)?.with(t, |more| extend(&mut bytes, &more[..more.len().min(room)]))?;
        }
        let ancillary = ancdata.map_or(Ok(Vec::new()), |items| pack(items, t))?;
        let terms = (Direction::Out, flags, this.deadline());
        this.persist(terms, t, |number| os::send_message(number, &bytes, &ancillary, flags, to.as_ref()))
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
        let count = targets.iter().fold(0, |done, target| done + crate::io::deliver(&bytes[done..], target, t));
        Ok((count, ancillary, flags, sender))
    }
}
