//! `unicodedata`: the Unicode Character Database, now and as it was in 3.2.0, which IDNA needs.

mod properties;

use properties::Property;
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

struct Character(u32);

impl FromArg<'_> for Character {
    fn from_arg(value: &Value, site: Site, _: &mut Thread) -> PyResult<Self> {
        let code = value.downcast::<Str>().filter(|text| text.char_count() == 1).and_then(|text| text.char_at(0));
        code.map(Character).ok_or_else(|| site.must_be("a unicode character", value))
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

    fn lookup(self, name: &str) -> PyResult<Ref<Str>> {
        let found = unicode::by_name(name).and_then(|character| self.known(character.into()));
        let missing = || Raised::new::<exceptions::KeyError>(format!("undefined character name '{name}'"));
        found.map(|character| Str::from_char(character.into())).ok_or_else(missing)
    }

    fn normalize(self, form: &str, text: &Ref<Str>, t: &mut Thread) -> PyResult<Ref<Str>> {
        if !matches!(form, "NFC" | "NFKC" | "NFD" | "NFKD") && !text.is_empty() {
            return Err(value_error("invalid normalization form"));
        }
        if text.is_ascii() {
            return Str::new(text);
        }
        // A code point that this version does not assign stays as it is, and nothing combines across it.
        let (mut out, mut codes) = (TextBuf::new(), text.as_text().chars().peekable());
        while codes.peek().is_some() {
            let mut known = std::iter::from_fn(|| self.known(codes.next_if(|code| self.known(*code).is_some())?));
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
                $version.value(&WIDTH, "F", chr.0)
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
                or_default($version.known(chr.0).and(unicode::decimal_value(chr.0)), default, "not a decimal")
            }

            /// The value of a digit, or else `default`.
            fn digit($($receiver)* chr: Character, default: Option<Value>) -> PyResult<Value> {
                or_default($version.known(chr.0).and(unicode::digit_value(chr.0)), default, "not a digit")
            }

            /// The number that the character stands for, or else `default`.
            fn numeric($($receiver)* chr: Character, default: Option<Value>) -> PyResult<Value> {
                or_default($version.number(chr.0), default, "not a numeric character")
            }

            /// The name of the character, or else `default`.
            fn name($($receiver)* chr: Character, default: Option<Value>) -> PyResult<Value> {
                or_default($version.known(chr.0).and(unicode::name(chr.0)), default, "no such name")
            }

            /// The character with this name.
            fn lookup($($receiver)* name: &str) -> PyResult<Ref<Str>> {
                $version.lookup(name)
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
