//! Properties of code points in Unicode 16. Tables of a later version are trusted only for characters that 16 has.

pub use unicode_general_category::GeneralCategory;
use unicode_general_category::GeneralCategory::*;

pub const LAST_CODE_POINT: u32 = char::MAX as u32;

pub fn is_surrogate(code: u32) -> bool {
    (0xd800..0xe000).contains(&code)
}

pub fn category(code: u32) -> GeneralCategory {
    char::from_u32(code).map_or(Surrogate, unicode_general_category::get_general_category)
}

/// The character, unless it is a surrogate or is not assigned.
pub fn assigned(code: u32) -> Option<char> {
    char::from_u32(code).filter(|character| character.is_ascii() || category(code) != Unassigned)
}

#[inline]
pub fn is_space(code: u32) -> bool {
    matches!(code, 9..=13 | 0x1c..=0x20) || code > 0x7f && char::from_u32(code).is_some_and(char::is_whitespace)
}

#[inline]
pub fn is_line_break(code: u32) -> bool {
    matches!(code, 10..=13 | 0x1c..=0x1e | 0x85 | 0x2028 | 0x2029)
}

#[inline]
pub fn is_alpha(code: u32) -> bool {
    if code < 0x80 {
        return (code as u8).is_ascii_alphabetic();
    }
    matches!(category(code), UppercaseLetter | LowercaseLetter | TitlecaseLetter | ModifierLetter | OtherLetter)
}

#[inline]
pub fn is_alphanumeric(code: u32) -> bool {
    is_alpha(code) || is_numeric(code)
}

#[inline]
pub fn is_decimal(code: u32) -> bool {
    if code < 0x80 { (code as u8).is_ascii_digit() } else { category(code) == DecimalNumber }
}

/// Decimal digits come in runs of ten, from zero up.
#[inline]
pub fn decimal_value(code: u32) -> Option<u8> {
    match code {
        0x30..=0x39 => Some(code as u8 - b'0'),
        _ => is_decimal(code).then(|| ((0..code).rev().take_while(|before| is_decimal(*before)).count() % 10) as u8),
    }
}

#[inline]
pub fn is_digit(code: u32) -> bool {
    is_decimal(code) || code > 0x7f && digit_value(code).is_some()
}

pub fn digit_value(code: u32) -> Option<u8> {
    /// Digits that are not decimal: the first of each run, its last, and the value of the first.
    #[rustfmt::skip]
    const RUNS: &[(u32, u32, u8)] = &[
        (0xb2, 0xb3, 2), (0xb9, 0xb9, 1), (0x1369, 0x1371, 1), (0x19da, 0x19da, 1), (0x2070, 0x2070, 0),
        (0x2074, 0x2079, 4), (0x2080, 0x2089, 0), (0x2460, 0x2468, 1), (0x2474, 0x247c, 1), (0x2488, 0x2490, 1),
        (0x24ea, 0x24ea, 0), (0x24f5, 0x24fd, 1), (0x24ff, 0x24ff, 0), (0x2776, 0x277e, 1), (0x2780, 0x2788, 1),
        (0x278a, 0x2792, 1), (0x10a40, 0x10a43, 1), (0x10e60, 0x10e68, 1), (0x11052, 0x1105a, 1),
        (0x1f100, 0x1f100, 0), (0x1f101, 0x1f10a, 0),
    ];
    let run = || RUNS.iter().take_while(|run| run.0 <= code).find(|run| code <= run.1);
    decimal_value(code).or_else(|| run().map(|(first, _, value)| value + (code - first) as u8))
}

#[inline]
pub fn is_numeric(code: u32) -> bool {
    const IDEOGRAPHS: &str = "\
        㐅㒃㠪㭍一七万三两九二五亖京亿什仟仨伍佰俩倆億兆兩八六十千卄卅卌叁参參叄四壱壹幺廾廿弌弍弎弐拐拾捌柒\
        洞漆玖百皕秭肆萬貮貳贰鈎钩阡陆陌陸零\u{f96b}\u{f973}\u{f978}\u{f9b2}\u{f9d1}\u{f9d3}\u{f9fd}\
        \u{20001}\u{20064}\u{200e2}\u{20121}\u{2092a}\u{20983}\u{2098c}\u{2099c}\u{20aea}\u{20afd}\
        \u{20b19}\u{22390}\u{22998}\u{23b1b}\u{2626d}\u{2f890}";
    if code < 0x80 {
        return is_decimal(code);
    }
    match category(code) {
        DecimalNumber | LetterNumber | OtherNumber => true,
        OtherLetter => char::from_u32(code).is_some_and(|character| IDEOGRAPHS.contains(character)),
        _ => false,
    }
}

pub fn is_lower(code: u32) -> bool {
    assigned(code).is_some_and(|character| character.is_lowercase() || category(code) == LowercaseLetter)
}

pub fn is_upper(code: u32) -> bool {
    assigned(code).is_some_and(char::is_uppercase)
}

pub fn is_title(code: u32) -> bool {
    code > 0x7f && category(code) == TitlecaseLetter
}

pub fn is_cased(code: u32) -> bool {
    is_lower(code) || is_upper(code) || is_title(code)
}

pub fn is_case_ignorable(code: u32) -> bool {
    const INSIDE_WORDS: &str = "'.:\u{b7}\u{387}\u{55f}\u{5f4}\u{2018}\u{2019}\u{2024}\u{2027}\u{fe13}\u{fe52}\u{fe55}\u{ff07}\u{ff0e}\u{ff1a}";
    matches!(category(code), NonspacingMark | EnclosingMark | Format | ModifierLetter | ModifierSymbol)
        || char::from_u32(code).is_some_and(|character| INSIDE_WORDS.contains(character))
}

#[inline]
pub fn is_printable(code: u32) -> bool {
    if code < 0x80 {
        return (0x20..0x7f).contains(&code);
    }
    !matches!(
        category(code),
        Control | Format | Surrogate | PrivateUse | Unassigned | LineSeparator | ParagraphSeparator | SpaceSeparator
    )
}

pub fn is_identifier(text: super::Text<'_>) -> crate::PyResult<bool> {
    if let bytes @ [first, ..] = text.as_bytes()
        && bytes.len() <= super::STRETCH
        && bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
    {
        return Ok(!first.is_ascii_digit());
    }
    for (index, character) in text.chars().map(assigned).enumerate() {
        crate::memory::pace(index)?;
        let fits = match index {
            0 => character.is_some_and(|first| first == '_' || unicode_ident::is_xid_start(first)),
            _ => character.is_some_and(unicode_ident::is_xid_continue),
        };
        if !fits {
            return Ok(false);
        }
    }
    Ok(!text.is_empty())
}

/// The tables give zeros for what maps to itself, and after a short mapping.
fn mapped<const N: usize>(code: u32, table: fn(char) -> [u32; N]) -> impl Iterator<Item = u32> {
    let mapping = char::from_u32(code).map_or([0; N], table);
    (mapping[0] == 0).then_some(code).into_iter().chain(mapping.into_iter().take_while(|code| *code != 0))
}

pub fn to_lower(code: u32) -> impl Iterator<Item = u32> {
    mapped(code, unicode_case_mapping::to_lowercase)
}

pub fn to_upper(code: u32) -> impl Iterator<Item = u32> {
    mapped(code, unicode_case_mapping::to_uppercase)
}

pub fn to_title(code: u32) -> impl Iterator<Item = u32> {
    mapped(code, unicode_case_mapping::to_titlecase)
}

/// Full case folding: the simple folding of each character of the upper case, where that is longer than one.
pub fn fold_case(code: u32) -> impl Iterator<Item = u32> {
    let fold = |code| char::from_u32(code).and_then(unicode_case_mapping::case_folded).map_or(code, u32::from);
    let simple = if code == 0x130 { to_lower(code).collect() } else { smallvec::smallvec![fold(code)] };
    let upper: smallvec::SmallVec<[u32; 3]> = to_upper(fold(code)).map(fold).collect();
    if upper.len() > 1 { upper } else { simple }.into_iter()
}

pub fn name(code: u32) -> Option<String> {
    Some(unicode_names2::name(assigned(code)?)?.to_string())
}

/// The character with this name or alias, in either case.
pub fn by_name(name: &str) -> Option<char> {
    assigned(unicode_names2::character(name)?.into())
}
