//! Finding characters and sequences by name, in either case.

use pyweft_objects::text::unicode;

use super::properties::Property;

/// Each value is a name with commas for spaces, an equals sign, and the code points.
static SEQUENCES: Property = Property::new("named sequences");

fn hexadecimal(digits: &str) -> Option<u32> {
    u32::from_str_radix(digits, 16).ok()
}

/// As in CPython, a Tangut ideograph can be looked up, though `unicodedata.name` has no name for it.
fn own_name(code: u32) -> Option<String> {
    match code {
        0x17000..=0x187f7 | 0x18d00..=0x18d08 => Some(format!("TANGUT IDEOGRAPH-{code:X}")),
        _ => unicode::name(code),
    }
}

/// The character whose own name this is. Many ideographs' names end in their code point.
pub fn by_own_name(name: &str) -> Option<u32> {
    let is_named = |code: &u32| own_name(*code).is_some_and(|own| own.eq_ignore_ascii_case(name));
    let numbered = || hexadecimal(name.rsplit_once('-')?.1).filter(is_named);
    unicode::by_name(name).map(u32::from).filter(is_named).or_else(numbered)
}

/// The character with this name or alias.
pub fn by_name_or_alias(name: &str) -> Option<u32> {
    // `by_name` also takes an ideograph's number with leading zeros. No alias has a hyphen before a zero.
    by_own_name(name).or_else(|| unicode::by_name(name).filter(|_| !name.contains("-0")).map(u32::from))
}

pub fn sequence(name: &str) -> Option<impl Iterator<Item = u32>> {
    let is_named = |own: &str| own.replace(',', " ").eq_ignore_ascii_case(name);
    let mut sequences = SEQUENCES.values().filter_map(|entry| entry.split_once('='));
    let (_, codes) = sequences.find(|(own, _)| own.len() == name.len() && is_named(own))?;
    Some(codes.split(',').filter_map(hexadecimal))
}
