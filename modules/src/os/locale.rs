//! `_locale`. The locale belongs to the host's process, so Python always sees the C locale, with UTF-8.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::prelude::*;
use pyweft_system::constants::{LOCALE_CATEGORIES, LOCALE_ITEMS};

pub const ENCODING: &str = "UTF-8";

/// What `nl_langinfo` says of the C locale. A name that ends in `_` is numbered from 1, like the items after its own.
const FACTS: &[(&str, &str)] = &[
    ("ABDAY_", "Sun|Mon|Tue|Wed|Thu|Fri|Sat"),
    ("DAY_", "Sunday|Monday|Tuesday|Wednesday|Thursday|Friday|Saturday"),
    ("ABMON_", "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"),
    ("MON_", "January|February|March|April|May|June|July|August|September|October|November|December"),
    ("AM_STR", "AM"),
    ("PM_STR", "PM"),
    ("D_T_FMT", "%a %b %e %H:%M:%S %Y"),
    ("D_FMT", "%m/%d/%y"),
    ("T_FMT", "%H:%M:%S"),
    ("T_FMT_AMPM", "%I:%M:%S %p"),
    ("CODESET", ENCODING),
    ("RADIXCHAR", "."),
    ("THOUSEP", ""),
    ("CRNCYSTR", "-"),
    ("YESEXPR", "^[yY]"),
    ("NOEXPR", "^[nN]"),
    ("ERA", ""),
    ("ERA_D_FMT", ""),
    ("ERA_D_T_FMT", ""),
    ("ERA_T_FMT", ""),
    ("ALT_DIGITS", ""),
];

/// Each fact's name, number and text.
fn facts() -> impl Iterator<Item = (String, i32, &'static str)> {
    FACTS.iter().flat_map(|&(name, texts)| {
        let numbered = move |index: i32| if name.ends_with('_') { format!("{name}{}", index + 1) } else { name.into() };
        let first = LOCALE_ITEMS.get(&numbered(0)).unwrap_or_default() as i32;
        (0..).zip(texts.split('|')).map(move |(index, text)| (numbered(index), first + index, text))
    })
}

/// The value of a field of `localeconv` that is not available.
const CHAR_MAX: i32 = 127;

/// The locale is unknown or unsupported.
#[class(name = "Error", module = "locale", base = exceptions::Exception, subclassable)]
struct LocaleError;

/// Whether `LC_CTYPE` has been set to plain `C`, which changes only its name.
#[derive(Trace, Default)]
struct IsPlain(AtomicBool);

struct Locale;

#[functions("_locale")]
impl Locale {
    /// The name of a category's locale. Only the C locale can be chosen, which is also what '' gives.
    fn setlocale(category: i32, locale: Nullable<&str>, t: &mut Thread) -> PyResult<&'static str> {
        let is_known = matches!(locale.0, None | Some("" | "C" | "POSIX" | "C.UTF-8" | "C.utf8"));
        let name = LOCALE_CATEGORIES.iter().find(|(_, known)| *known == category.into()).map(|(name, _)| name);
        if !is_known || name.is_none() {
            return Err(Raised::new::<LocaleError>("unsupported locale setting"));
        }
        if !matches!(name, Some("LC_ALL" | "LC_CTYPE")) {
            return Ok("C");
        }
        let is_plain = &t.state::<IsPlain>().0;
        locale.0.inspect(|name| is_plain.store(matches!(*name, "C" | "POSIX"), Relaxed));
        Ok(if is_plain.load(Relaxed) { "C" } else { "C.UTF-8" })
    }

    /// How numbers and money are written.
    fn localeconv(t: &mut Thread) -> PyResult<Ref<Dict>> {
        let conventions = Dict::new();
        let texts = "thousands_sep int_curr_symbol currency_symbol mon_decimal_point mon_thousands_sep \
            positive_sign negative_sign";
        let numbers = "int_frac_digits frac_digits p_cs_precedes p_sep_by_space n_cs_precedes n_sep_by_space \
            p_sign_posn n_sign_posn";
        texts.split(' ').try_for_each(|name| conventions.set_str(name, "", t))?;
        numbers.split(' ').try_for_each(|name| conventions.set_str(name, CHAR_MAX, t))?;
        conventions.set_str("decimal_point", ".", t)?;
        conventions.set_str("grouping", List::empty(), t)?;
        conventions.set_str("mon_grouping", List::empty(), t)?;
        Ok(conventions)
    }

    /// Negative, zero or positive, as the first string sorts before, with or after the second.
    fn strcoll(first: &Ref<Str>, second: &Ref<Str>) -> PyResult<i32> {
        Ok(Self::strxfrm(first)?.as_bytes().cmp(Self::strxfrm(second)?.as_bytes()) as i32)
    }

    /// A key that sorts as `strcoll` does.
    fn strxfrm(string: &Ref<Str>) -> PyResult<Ref<Str>> {
        if string.as_bytes().contains(&0) { Err(value_error("embedded null character")) } else { Str::new(string) }
    }

    /// One fact about the locale.
    fn nl_langinfo(key: i32) -> PyResult<&'static str> {
        let found = facts().find(|(_, number, _)| *number == key);
        found.map(|(_, _, text)| text).ok_or_else(|| value_error("unsupported langinfo constant"))
    }

    fn getencoding() -> &'static str {
        ENCODING
    }
}

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Locale::functions(), t)?;
    module.add_class::<LocaleError>(t)?;
    facts().try_for_each(|(name, number, _)| module.dict.insert(name, number, t).map(drop))?;
    module.add("CHAR_MAX", CHAR_MAX, t)?;
    crate::support::constants::add_constants(module, LOCALE_CATEGORIES, t)
}
