//! `unicodedata`: the Unicode Character Database, now and as it was in 3.2.0, which IDNA needs.

mod names;
mod properties;

pub use names::by_name_or_alias;
use properties::Property;
use pyweft_objects::builtins::BytesLike;
use pyweft_objects::prelude::*;
use pyweft_objects::text::unicode;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::canonical_combining_class;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Functions::functions(), t)?;
    module.add_class::<OldDatabase>(t)?;
    module.add("unidata_version", "16.0.0", t)?;
    module.add("ucd_3_2_0", Value::new(OldDatabase {}), t)
}

/// A property, and where 3.2.0 differs.
type Versioned = [Property; 2];

static BIDIRECTIONAL: Versioned = [Property::new("bidirectional"), Property::new("old bidirectional")];
static MIRRORED: Versioned = [Property::new("mirrored"), Property::new("old mirrored")];
static WIDTH: Versioned = [Property::new("width"), Property::new("old width")];
static NUMERIC: Versioned = [Property::new("numeric"), Property::new("old numeric")];
static DECOMPOSITION: Property = Property::new("decomposition");
static OLD_ASSIGNED: Property = Property::new("old assigned");
static OLD_CATEGORY: Property = Property::new("old category");
static OLD_DECIMAL: Property = Property::new("old decimal");
/// The five ideographs whose decompositions were corrected after 3.2.0.
static OLD_NORMAL_FORM: Property = Property::new("old normal form");

const LONGEST_NAME: usize = 256;

struct Character(u32);

impl FromArg<'_> for Character {
    fn from_arg(value: &Value, site: Site, _: &mut Thread) -> PyResult<Self> {
        let text = value.downcast::<Str>().ok_or_else(|| site.must_be("a unicode character", value))?;
        text.char_at(0).filter(|_| text.char_count() == 1).map(Character).ok_or_else(|| {
            let (function, len) = (site.names().map_or("", |names| names.0), text.char_count());
            type_error(format!("{function}(): argument must be a unicode character, not a string of length {len}"))
        })
    }
}

fn or_default(found: Option<impl Into<Value>>, default: Option<Value>, complaint: &str) -> PyResult<Value> {
    found.map(Into::into).or(default).ok_or_else(|| value_error(complaint))
}

fn decomposition(character: char) -> String {
    match character {
        '\u{ac00}'..='\u{d7a3}' => {
            character.nfd().map(|jamo| format!("{:04X}", u32::from(jamo))).collect::<Vec<_>>().join(" ")
        }
        _ => DECOMPOSITION.of(character.into()).replace(',', " "),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Version {
    Current,
    Old,
}

impl Version {
    fn lacks(self, code: u32) -> bool {
        self == Version::Old && OLD_ASSIGNED.of(code).is_empty()
    }

    fn known(self, code: u32) -> Option<char> {
        unicode::assigned(code).filter(|_| !self.lacks(code))
    }

    fn change(self, old: &Property, code: u32) -> Option<&'static str> {
        if self == Version::Old { old.of(code).strip_prefix('=') } else { None }
    }

    fn value(self, [current, old]: &Versioned, unassigned: &'static str, code: u32) -> &'static str {
        if self.lacks(code) { unassigned } else { self.change(old, code).unwrap_or_else(|| current.of(code)) }
    }

    fn category(self, code: u32) -> &'static str {
        if self.lacks(code) {
            "Cn"
        } else {
            self.change(&OLD_CATEGORY, code).unwrap_or(unicode::category(code).abbreviation())
        }
    }

    fn number(self, code: u32) -> Option<f64> {
        let text = self.value(&NUMERIC, "", code);
        let (numerator, denominator) = text.split_once('/').unwrap_or((text, "1"));
        let fraction = || Some(numerator.parse::<f64>().ok()? / denominator.parse::<f64>().ok()?);
        self.known(code).and(unicode::decimal_value(code)).map(f64::from).or_else(fraction)
    }

    /// A code point that is still unassigned has the width of its block in both versions.
    fn width(self, code: u32) -> &'static str {
        let version = if unicode::assigned(code).is_some() { self } else { Version::Current };
        version.value(&WIDTH, "N", code)
    }

    fn decimal(self, code: u32) -> Option<u8> {
        match self.change(&OLD_DECIMAL, code) {
            Some(value) => value.parse().ok(),
            None => self.known(code).and(unicode::decimal_value(code)),
        }
    }

    /// As in CPython, 3.2.0 knows the names of later characters, but no aliases or sequences.
    fn lookup(self, name: &[u8]) -> PyResult<Ref<Str>> {
        if name.len() > LONGEST_NAME {
            return Err(Raised::new::<exceptions::KeyError>("name too long"));
        }
        let name = String::from_utf8_lossy(name);
        let found = if self == Version::Old { names::by_own_name(&name) } else { by_name_or_alias(&name) };
        if let Some(code) = found {
            return Ok(Str::from_char(code));
        }
        let missing = || Raised::new::<exceptions::KeyError>(format!("undefined character name '{name}'"));
        names::sequence(&name).filter(|_| self == Version::Current).ok_or_else(missing)?.collect::<TextBuf>().finish()
    }

    /// What to normalise in place of a code point, or `None` if it stays as it is and nothing combines across it.
    ///
    /// As in CPython, 3.2.0 reorders and composes later characters, but does not decompose them.
    fn normalizable(self, code: u32, is_compatible: bool) -> Option<char> {
        let character = unicode::assigned(code)?;
        if let Some(old) = self.change(&OLD_NORMAL_FORM, code) {
            return char::from_u32(u32::from_str_radix(old, 16).ok()?);
        }
        let decomposes =
            || !if is_compatible { character.nfkd().eq([character]) } else { character.nfd().eq([character]) };
        (!self.lacks(code) || !decomposes()).then_some(character)
    }

    fn normalize(self, form: &str, text: &Ref<Str>, t: &mut Thread) -> PyResult<Ref<Str>> {
        if !matches!(form, "NFC" | "NFKC" | "NFD" | "NFKD") && !text.is_empty() {
            return Err(value_error("invalid normalization form"));
        }
        if text.is_ascii() {
            return Str::new(text);
        }
        let is_compatible = matches!(form, "NFKC" | "NFKD");
        let (mut out, mut codes) = (TextBuf::new(), text.as_text().chars().peekable());
        while codes.peek().is_some() {
            let mut known =
                std::iter::from_fn(|| codes.next_if_map(|code| self.normalizable(code, is_compatible).ok_or(code)));
            let mut put = |character| t.poll().map(|()| out.push_char(character));
            match form {
                "NFC" => known.by_ref().nfc().try_for_each(&mut put),
                "NFKC" => known.by_ref().nfkc().try_for_each(&mut put),
                "NFD" => known.by_ref().nfd().try_for_each(&mut put),
                _ => known.by_ref().nfkd().try_for_each(&mut put),
            }?;
            t.poll()?;
            codes.next().inspect(|code| out.push_char(*code));
        }
        out.finish()
    }
}

struct Functions;

/// The database as it was in Unicode 3.2.0.
#[derive(Trace)]
#[class(name = "UCD", module = "unicodedata", methods = [methods, version])]
struct OldDatabase {}

#[methods(version)]
impl OldDatabase {
    #[getter]
    fn unidata_version(&self) -> &'static str {
        "3.2.0"
    }
}

macro_rules! queries {
    (#[$table:meta] $target:ident, $version:expr, $($receiver:tt)*) => {
        #[$table]
        impl $target {
            /// The general category, such as "Lu".
            fn category($($receiver)* chr: Character) -> &'static str {
                $version.category(chr.0)
            }

            /// The bidirectional class, such as "L".
            fn bidirectional($($receiver)* chr: Character) -> &'static str {
                $version.value(&BIDIRECTIONAL, "", chr.0)
            }

            /// The width in East Asian text, such as "W".
            fn east_asian_width($($receiver)* chr: Character) -> &'static str {
                $version.width(chr.0)
            }

            /// 1 if the character is mirrored in right-to-left text, and else 0.
            fn mirrored($($receiver)* chr: Character) -> u8 {
                u8::from($version.value(&MIRRORED, "0", chr.0) == "1")
            }

            /// The canonical combining class.
            fn combining($($receiver)* chr: Character) -> u8 {
                $version.known(chr.0).map_or(0, canonical_combining_class)
            }

            /// The decomposition mapping, in hexadecimal.
            fn decomposition($($receiver)* chr: Character) -> String {
                $version.known(chr.0).map(decomposition).unwrap_or_default()
            }

            /// The value of a decimal digit, or else `default`.
            fn decimal($($receiver)* chr: Character, default: Option<Value>) -> PyResult<Value> {
                or_default($version.decimal(chr.0), default, "not a decimal")
            }

            /// The value of a digit, or else `default`.
            fn digit($($receiver)* chr: Character, default: Option<Value>) -> PyResult<Value> {
                or_default(unicode::digit_value(chr.0), default, "not a digit")
            }

            /// The number that the character stands for, or else `default`.
            fn numeric($($receiver)* chr: Character, default: Option<Value>) -> PyResult<Value> {
                or_default($version.number(chr.0), default, "not a numeric character")
            }

            /// The name of the character, or else `default`.
            fn name($($receiver)* chr: Character, default: Option<Value>) -> PyResult<Value> {
                or_default($version.known(chr.0).and(unicode::name(chr.0)), default, "no such name")
            }

            /// The character or sequence with this name.
            fn lookup($($receiver)* name: &Value, t: &mut Thread) -> PyResult<Ref<Str>> {
                match name.downcast::<Str>() {
                    Some(name) => $version.lookup(name.to_str()?.as_bytes()),
                    None => $version.lookup(&name.convert::<BytesLike>(t)?.snapshot(t)?),
                }
            }

            /// The text in the normal form NFC, NFKC, NFD or NFKD.
            fn normalize($($receiver)* form: &str, unistr: &Ref<Str>, t: &mut Thread) -> PyResult<Ref<Str>> {
                $version.normalize(form, unistr, t)
            }

            /// Whether the text is in the normal form NFC, NFKC, NFD or NFKD.
            fn is_normalized($($receiver)* form: &str, unistr: &Ref<Str>, t: &mut Thread) -> PyResult<bool> {
                Ok($version.normalize(form, unistr, t)?.as_text() == unistr.as_text())
            }
        }
    };
}

queries!(
    #[functions("unicodedata")]
    Functions,
    Version::Current,
);
queries!(
    #[methods]
    OldDatabase,
    Version::Old,
    &self,
);
