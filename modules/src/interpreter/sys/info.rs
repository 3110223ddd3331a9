//! The attributes of `sys` that describe the implementation.

use pyweft_objects::builtins::{DigitLimit, SimpleNamespace};
use pyweft_objects::prelude::*;
use pyweft_objects::struct_sequence;

use crate::support::Settings;

/// The version of the language.
pub const VERSION: [u32; 3] = [3, 14, 0];

const COPYRIGHT: &str = "Copyright (c) the pyweft authors.\n\n\
    The standard library is Copyright (c) 2001 Python Software Foundation.\nAll Rights Reserved.";

struct_sequence! { pub struct VersionInfo("sys", "version_info", sealed) { major, minor, micro, releaselevel, serial } }

struct_sequence! {
    pub struct Flags("sys", "flags", sealed) {
        debug, inspect, interactive, optimize, dont_write_bytecode, no_user_site, no_site, ignore_environment, verbose,
        bytes_warning, quiet, hash_randomization, isolated, dev_mode, utf8_mode, warn_default_encoding, safe_path,
        int_max_str_digits
    } hidden { gil, thread_inherit_context, context_aware_warnings }
}

struct_sequence! {
    pub struct FloatInfo("sys", "float_info") {
        max, max_exp, max_10_exp, min, min_exp, min_10_exp, dig, mant_dig, epsilon, radix, rounds
    }
}

struct_sequence! {
    pub struct IntInfo("sys", "int_info") {
        bits_per_digit, sizeof_digit, default_max_str_digits, str_digits_check_threshold
    }
}

struct_sequence! {
    pub struct HashInfo("sys", "hash_info") { width, modulus, inf, nan, imag, algorithm, hash_bits, seed_bits, cutoff }
}

struct_sequence! { pub struct ThreadInfo("sys", "thread_info") { name, lock, version } }

macro_rules! values {
    ($($value:expr),* $(,)?) => { [$(Value::from($value)),*] };
}

fn version_info([major, minor, micro]: [u32; 3]) -> PyResult<(Value, u32)> {
    let info = VersionInfo::create(values![major, minor, micro, "final", 0])?;
    Ok((info.into(), major << 24 | minor << 16 | micro << 8 | 0xf0))
}

fn implementation(t: &mut Thread) -> PyResult<Value> {
    let own = [env!("CARGO_PKG_VERSION_MAJOR"), env!("CARGO_PKG_VERSION_MINOR"), env!("CARGO_PKG_VERSION_PATCH")];
    let (version, hexversion) = version_info(own.map(|part| part.parse().unwrap_or(0)))?;
    let attributes = [
        ("name", "pyweft".into()),
        ("cache_tag", "pyweft-314".into()),
        ("version", version),
        ("hexversion", hexversion.into()),
        ("_multiarch", pyweft_system::machine::multiarch().into()),
        ("supports_isolated_interpreters", false.into()),
    ];
    SimpleNamespace::create(attributes, t)
}

fn flags(settings: &Settings) -> PyResult<Value> {
    let number = |flag: bool| u8::from(flag);
    let unless_disabled = |option| number(settings.x_option(option) != Some("0"));
    let flags = Flags::create(values![
        number(settings.debugs),
        number(settings.inspects),
        number(settings.is_interactive),
        settings.optimize,
        number(!settings.writes_bytecode),
        number(!settings.uses_user_site),
        number(!settings.uses_site),
        number(!settings.uses_environment),
        settings.verbose,
        settings.bytes_warning,
        number(settings.is_quiet),
        number(settings.randomizes_hashes),
        number(settings.is_isolated),
        settings.dev_mode,
        number(settings.utf8_mode),
        number(settings.warns_of_default_encoding),
        settings.has_safe_path,
        settings.max_int_digits.unwrap_or(DigitLimit::DEFAULT),
        (settings.x_option("gil") == Some("0")).then_some(0),
        unless_disabled("thread_inherit_context"),
        unless_disabled("context_aware_warnings"),
    ]);
    flags.map(Value::from)
}

struct Jit;

#[functions("sys._jit")]
impl Jit {
    /// False: pyweft has no compiler to machine code.
    fn is_available() -> bool {
        false
    }

    /// False, since it is not available.
    fn is_enabled() -> bool {
        false
    }

    /// False, since it is not available.
    fn is_active() -> bool {
        false
    }
}

fn jit(t: &mut Thread) -> PyResult<Value> {
    let module = Module::new("sys._jit", t)?;
    module.add_functions(Jit::functions(), t).map(|()| module.into())
}

pub fn add(module: &Module, settings: &Settings, t: &mut Thread) -> PyResult<()> {
    let ([major, minor, micro], (version, hexversion)) = (VERSION, version_info(VERSION)?);
    let mut native_names: Vec<_> = crate::NATIVE_MODULES.iter().map(|(name, _)| *name).collect();
    native_names.sort_unstable();
    let floats = values![
        f64::MAX,
        f64::MAX_EXP,
        f64::MAX_10_EXP,
        f64::MIN_POSITIVE,
        f64::MIN_EXP,
        f64::MIN_10_EXP,
        f64::DIGITS,
        f64::MANTISSA_DIGITS,
        f64::EPSILON,
        f64::RADIX,
        1
    ];
    let hashes = values![64, (1_i64 << 61) - 1, 314_159, 0, 1_000_003, "foldhash", 64, 64, 0];
    let own_version = env!("CARGO_PKG_VERSION");
    for (name, value) in [
        ("version", format!("{major}.{minor}.{micro} free-threading build (main) [pyweft {own_version}]").into()),
        ("version_info", version),
        ("hexversion", hexversion.into()),
        ("implementation", implementation(t)?),
        ("flags", flags(settings)?),
        ("float_info", FloatInfo::create(floats)?.into()),
        ("int_info", IntInfo::create(values![64, 8, DigitLimit::DEFAULT, DigitLimit::THRESHOLD])?.into()),
        ("hash_info", HashInfo::create(hashes)?.into()),
        (
            "thread_info",
            ThreadInfo::create(values!["pthread", (), pyweft_system::machine::threading_version()])?.into(),
        ),
        ("builtin_module_names", Tuple::new(native_names.into_iter().map(Value::from))?.into()),
        ("copyright", COPYRIGHT.into()),
        ("platform", pyweft_system::machine::PLATFORM.into()),
        ("platlibdir", "lib".into()),
        ("abiflags", "t".into()),
        ("api_version", 1013.into()),
        ("byteorder", if cfg!(target_endian = "big") { "big" } else { "little" }.into()),
        ("float_repr_style", "short".into()),
        ("maxsize", isize::MAX.into()),
        ("maxunicode", u32::from(char::MAX).into()),
        ("_jit", jit(t)?),
        ("_framework", "".into()),
        ("_git", ("pyweft", "", "").into()),
    ] {
        module.add(name, value, t)?;
    }
    Ok(())
}
