//! `_codecs_jp` and its siblings: the stateless encodings of Chinese, Japanese and Korean.
//!
//! The tables are the web's, which fold each family into its largest member. A scheme narrows one again.

use encoding_rs::{BIG5, EUC_JP, EUC_KR, Encoding, GB18030, SHIFT_JIS};
use pyweft_objects::builtins::BytesLike;
use pyweft_objects::exceptions::LookupError;
use pyweft_objects::prelude::*;
use pyweft_objects::text::codecs::{CharEncoder, Decoder};
use pyweft_objects::text::extend;

use super::{Decoded, Encoded, Errors, STRICT, encode_by};

const ILLEGAL: &str = "illegal multibyte sequence";

struct Scheme {
    name: &'static str,
    table: &'static Encoding,
    /// Whether these bytes are in this member of the family.
    has: fn(&[u8]) -> bool,
    /// Where it reads a pair of bytes differently from the table.
    differences: &'static [(u16, char)],
}

const SHIFT_JIS_SIGNS: &[(u16, char)] =
    &[(0x8160, '〜'), (0x8161, '‖'), (0x817c, '−'), (0x8191, '¢'), (0x8192, '£'), (0x81ca, '¬')];
const EUC_JP_SIGNS: &[(u16, char)] =
    &[(0xa1c1, '〜'), (0xa1c2, '‖'), (0xa1dd, '−'), (0xa1f1, '¢'), (0xa1f2, '£'), (0xa2cc, '¬')];

#[rustfmt::skip]
const BIG5_SIGNS: &[(u16, char)] = &[
    (0xa145, '•'), (0xa14e, '､'), (0xa1c2, '‾'), (0xa1e3, '∼'), (0xa1f2, '♁'), (0xa1f3, '☉'), (0xa241, '／'),
    (0xa242, '＼'), (0xa244, '¥'), (0xa246, '¢'), (0xa247, '£'), (0xa2a4, '═'), (0xa2a5, '╞'), (0xa2a6, '╪'),
    (0xa2a7, '╡'),
];

/// Vendors disagree about the rows between the common and the rare characters, so those are refused.
fn is_plain_big5(sequence: &[u8]) -> bool {
    matches!(sequence, [0xa1..=0xc5 | 0xc9..=0xf9, _] | [0xc6, 0x40..=0x7e])
}

static SCHEMES: &[Scheme] = &[
    Scheme {
        name: "big5",
        table: BIG5,
        has: |it| is_plain_big5(it) && *it <= [0xf9, 0xd5][..],
        differences: BIG5_SIGNS,
    },
    Scheme { name: "cp932", table: SHIFT_JIS, has: |_| true, differences: &[] },
    Scheme { name: "cp949", table: EUC_KR, has: |_| true, differences: &[] },
    Scheme { name: "cp950", table: BIG5, has: is_plain_big5, differences: &[(0xf9fe, '▓')] },
    Scheme {
        name: "euc_jp",
        table: EUC_JP,
        has: |it| !matches!(it, [0xad | 0xf9..=0xfc, _]),
        differences: EUC_JP_SIGNS,
    },
    Scheme { name: "euc_kr", table: EUC_KR, has: |it| matches!(it, [0xa1..=0xfe, 0xa1..=0xfe]), differences: &[] },
    Scheme { name: "gb18030", table: GB18030, has: |it| it.len() > 1, differences: &[] },
    Scheme {
        name: "gb2312",
        table: GB18030,
        has: |it| matches!(it, [0xa1..=0xa9 | 0xb0..=0xf7, 0xa1..=0xfe]),
        differences: &[(0xa1a4, '・'), (0xa1aa, '―')],
    },
    Scheme { name: "gbk", table: GB18030, has: |it| it.len() == 2, differences: &[] },
    Scheme {
        name: "shift_jis",
        table: SHIFT_JIS,
        has: |it| !matches!(it, [0x80 | 0x87 | 0xed..=0xff, ..]),
        differences: SHIFT_JIS_SIGNS,
    },
];

impl Scheme {
    /// How long the sequence is that starts with a byte beyond ASCII.
    fn width(&self, bytes: &[u8]) -> usize {
        match bytes {
            [0x80 | 0xa0..=0xdf | 0xfd..=0xff, ..] if self.table == SHIFT_JIS => 1,
            [0x8f, ..] if self.table == EUC_JP => 3,
            [_, b'0'..=b'9', ..] if self.name == "gb18030" => 4,
            _ => 2,
        }
    }

    fn read(&self, sequence: &[u8]) -> Option<char> {
        if let Some((_, different)) = self.differences.iter().find(|(pair, _)| pair.to_be_bytes() == sequence) {
            return Some(*different);
        }
        let text = self.table.decode_without_bom_handling_and_without_replacement(sequence)?;
        let is_unassigned = |it: &char| matches!(self.name, "gb2312" | "gbk") && ('\u{e000}'..='\u{f8ff}').contains(it);
        text.parse().ok().filter(|it| (self.has)(sequence) && !is_unassigned(it))
    }

    fn write(&self, character: char) -> Option<Vec<u8>> {
        if let Some((pair, _)) = self.differences.iter().find(|(_, different)| *different == character) {
            return Some(pair.to_be_bytes().into());
        }
        let sequence = self.table.encode(character.encode_utf8(&mut [0; 4])).0.into_owned();
        (character.is_ascii() || self.read(&sequence) == Some(character)).then_some(sequence)
    }
}

impl CharEncoder for Scheme {
    fn name(&self) -> &str {
        self.name
    }

    fn reason(&self) -> &str {
        ILLEGAL
    }

    fn replacement_limit(&self) -> u32 {
        u32::MAX
    }

    fn put(&self, code: u32, out: &mut Vec<u8>, _: &mut Thread) -> PyResult<bool> {
        let Some(sequence) = char::from_u32(code).and_then(|character| self.write(character)) else { return Ok(false) };
        extend(out, &sequence).map(|()| true)
    }
}

#[derive(Trace)]
#[class(name = "MultibyteCodec", module = "_multibytecodec", methods)]
struct Codec(#[trace(skip)] &'static Scheme);

#[methods]
impl Codec {
    fn encode(&self, #[named] input: &Ref<Str>, #[default(STRICT)] errors: Errors<'_>, t: &mut Thread) -> Encoded {
        encode_by(self.0, input, errors, t)
    }

    /// Unless `is_final`, a character that is cut short is left for later.
    fn decode(
        &self,
        #[named] input: BytesLike,
        #[default(STRICT)] errors: Errors<'_>,
        #[default(true)] is_final: bool,
        t: &mut Thread,
    ) -> Decoded {
        let input = input.snapshot(t)?;
        let mut decoder = Decoder::new(self.0.name, &input, errors.0);
        while let Some(&first) = decoder.rest().first() {
            t.poll()?;
            let width = self.0.width(decoder.rest());
            match decoder.rest().get(..width) {
                _ if first.is_ascii() => decoder.emit(first, 1),
                None if is_final => decoder.fail(decoder.rest().len(), "incomplete multibyte sequence", t)?,
                None => break,
                Some(sequence) => match self.0.read(sequence) {
                    Some(character) => decoder.emit(character, width),
                    None => decoder.fail(1, ILLEGAL, t)?,
                },
            }
        }
        decoder.finish()
    }
}

struct Multibyte;

#[functions("_multibytecodec")]
impl Multibyte {
    fn getcodec(name: &str) -> PyResult<Ref<Codec>> {
        let scheme = SCHEMES.iter().find(|scheme| scheme.name == name);
        let refusal = || Raised::new::<LookupError>(format!("pyweft does not support the encoding {name}"));
        scheme.map(|scheme| Ref::new(Codec(scheme))).ok_or_else(refusal)
    }
}

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Multibyte::functions(), t)
}
