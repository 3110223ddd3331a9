//! Reads the command line and the environment.

use std::env;
use std::ffi::OsString;
use std::path::{self, PathBuf};

use lexopt::Arg::{Long, Short, Value};
use lexopt::{Error, ValueExt};
use pyweft::jit;
use pyweft_modules::support::{Settings, paths};
use pyweft_objects::builtins::DigitLimit;

pub enum Program {
    Command(OsString),
    Module(OsString),
    File { path: PathBuf, skips_first_line: bool },
    StandardInput,
}

pub enum Request {
    Help,
    Version,
    Run(Program, Box<Settings>),
}

/// Finds this program's path from `argv[0]`. Does not resolve links, since a virtual environment's program is a link.
fn executable(started_as: &OsString) -> PathBuf {
    let is_this_program = |path: &PathBuf| path.canonicalize().is_ok_and(|real| real == *paths::PROGRAM);
    let found = if started_as.as_encoded_bytes().contains(&b'/') {
        Some(PathBuf::from(started_as)).filter(is_this_program)
    } else {
        env::split_paths(&env::var_os("PATH").unwrap_or_default())
            .map(|path| path.join(started_as))
            .find(is_this_program)
    };
    found.and_then(|path| path::absolute(path).ok()).unwrap_or_else(|| paths::PROGRAM.clone())
}

pub fn parse(original_argv: Vec<OsString>) -> Result<Request, Error> {
    let mut parser = lexopt::Parser::from_iter(original_argv.clone());
    parser.set_short_equals(false);
    let mut settings = Settings {
        executable: original_argv.first().map(executable),
        original_argv,
        uses_environment: true,
        uses_site: true,
        uses_user_site: true,
        writes_bytecode: true,
        ..Settings::default()
    };
    let (mut skips_first_line, mut ignores_seed) = (false, false);
    let (program, name) = loop {
        match parser.next()? {
            None => break (Program::StandardInput, "".into()),
            Some(Value(name)) if name == "-" => break (Program::StandardInput, name),
            Some(Value(name)) => break (Program::File { path: name.clone().into(), skips_first_line }, name),
            Some(Short('c')) => break (Program::Command(parser.value()?), "-c".into()),
            Some(Short('m')) => break (Program::Module(parser.value()?), "-m".into()),
            Some(Short('h' | '?') | Long("help" | "help-env" | "help-xoptions" | "help-all")) => {
                return Ok(Request::Help);
            }
            Some(Short('V') | Long("version")) => return Ok(Request::Version),
            Some(Short('W')) => settings.warning_options.push(parser.value()?.string()?),
            Some(Short('X')) => settings.x_options.push(parser.value()?.string()?),
            Some(Short('b')) => settings.bytes_warning = settings.bytes_warning.saturating_add(1),
            Some(Short('O')) => settings.optimize = settings.optimize.saturating_add(1),
            Some(Short('v')) => settings.verbose = settings.verbose.saturating_add(1),
            Some(Short('i')) => (settings.inspects, settings.is_interactive) = (true, true),
            Some(Short('B')) => settings.writes_bytecode = false,
            Some(Short('d')) => settings.debugs = true,
            Some(Short('E')) => settings.uses_environment = false,
            Some(Short('I')) => settings.is_isolated = true,
            Some(Short('P')) => settings.has_safe_path = true,
            Some(Short('q')) => settings.is_quiet = true,
            Some(Short('R')) => ignores_seed = true,
            Some(Short('s')) => settings.uses_user_site = false,
            Some(Short('S')) => settings.uses_site = false,
            Some(Short('u')) => settings.is_unbuffered = true,
            Some(Short('x')) => skips_first_line = true,
            Some(other) => return Err(other.unexpected()),
        }
    };
    settings.argv = [name].into_iter().chain(parser.raw_args()?).collect();
    if settings.is_isolated {
        (settings.uses_environment, settings.uses_user_site, settings.has_safe_path) = (false, false, true);
    }
    apply_environment(&mut settings, ignores_seed)?;
    Ok(Request::Run(program, Box::new(settings)))
}

/// Reads a `PYTHON*` variable. `None` if it is empty, or if `-E` or `-I` was given.
fn variable(name: &str, settings: &Settings) -> Option<OsString> {
    settings.uses_environment.then(|| env::var_os(name))?.filter(|value| !value.is_empty())
}

fn text(name: &str, settings: &Settings) -> Option<String> {
    variable(name, settings).map(|value| value.to_string_lossy().into_owned())
}

/// Reads a variable as a level: 0 if unset, and 1 if it is not a number.
fn level(name: &str, settings: &Settings) -> u8 {
    text(name, settings).map_or(0, |value| value.parse().unwrap_or(1))
}

/// The value of an `-X` option, or else of its equivalent environment variable.
pub fn option(name: &str, variable: &str, settings: &Settings) -> Option<String> {
    settings.x_option(name).map(str::to_owned).or_else(|| text(variable, settings))
}

pub fn jit_choices(settings: &Settings) -> Result<jit::Choices, Error> {
    let words = option("jit", "PYWEFT_JIT", settings).unwrap_or_default();
    let unknown = |word| {
        format!("jit: unknown word '{word}'; the words are on, off, stats, eager, eager-program and random-exits")
    };
    Ok(jit::Choices::parse(&words).map_err(unknown)?)
}

fn apply_environment(settings: &mut Settings, ignores_seed: bool) -> Result<(), Error> {
    settings.optimize = settings.optimize.max(level("PYTHONOPTIMIZE", settings));
    settings.verbose = settings.verbose.max(level("PYTHONVERBOSE", settings));
    settings.debugs |= level("PYTHONDEBUG", settings) > 0;
    settings.inspects |= level("PYTHONINSPECT", settings) > 0;
    settings.is_unbuffered |= level("PYTHONUNBUFFERED", settings) > 0;
    settings.has_safe_path |= variable("PYTHONSAFEPATH", settings).is_some();
    settings.uses_user_site &= level("PYTHONNOUSERSITE", settings) == 0;
    settings.writes_bytecode &= level("PYTHONDONTWRITEBYTECODE", settings) == 0;
    if let Some(level) = text("PYTHONPROFILEIMPORTTIME", settings) {
        settings.x_options.push(format!("importtime={level}"));
    }
    check_options(settings)?;
    settings.dev_mode = option("dev", "PYTHONDEVMODE", settings).is_some();
    settings.warns_of_default_encoding =
        option("warn_default_encoding", "PYTHONWARNDEFAULTENCODING", settings).is_some();
    settings.cache_prefix =
        option("pycache_prefix", "PYTHONPYCACHEPREFIX", settings).filter(|path| !path.is_empty()).map(PathBuf::from);
    if let Some(list) = variable("PYTHONPATH", settings) {
        let absolute = |path: PathBuf| path::absolute(PathBuf::from(".").join(&path)).unwrap_or(path);
        settings.module_paths = env::split_paths(&list).map(|path| absolute(path).components().collect()).collect();
    }
    if let Some(limit) = option("int_max_str_digits", "PYTHONINTMAXSTRDIGITS", settings) {
        let limit = limit.parse().ok().filter(|limit| *limit == 0 || *limit >= DigitLimit::THRESHOLD);
        let least = DigitLimit::THRESHOLD;
        let invalid = format!("int_max_str_digits: invalid limit; must be >= {least} or 0 for unlimited");
        settings.max_int_digits = Some(limit.ok_or(invalid)?);
    }
    jit_choices(settings)?;
    if let Some(count) = option("cpu_count", "PYTHON_CPU_COUNT", settings).filter(|count| count != "default") {
        let count = count.parse().ok().filter(|count| *count > 0);
        settings.cpu_count = Some(count.ok_or("cpu_count must be a positive number or \"default\"")?);
    }
    if let Some(seed) = text("PYTHONHASHSEED", settings).filter(|seed| seed != "random" && !ignores_seed) {
        let invalid = "PYTHONHASHSEED must be \"random\" or an integer in range [0; 4294967295]";
        let seed: u32 = seed.parse().map_err(|_| invalid)?;
        pyweft_objects::text::set_hash_seed(seed.into());
        settings.randomizes_hashes = seed != 0;
    }
    let beside = settings.executable.as_ref().and_then(|program| program.ancestors().nth(2)).map(PathBuf::from);
    let activated = variable("VIRTUAL_ENV", settings).and_then(|folder| path::absolute(folder).ok());
    settings.virtual_environment =
        beside.into_iter().chain(activated).find(|folder| folder.join("pyvenv.cfg").is_file());
    choose_encodings(settings)?;
    gather_warning_options(settings);
    Ok(())
}

/// Refuses the values that CPython refuses.
fn check_options(settings: &Settings) -> Result<(), Error> {
    let level = settings.x_option("importtime").and_then(|level| level.parse::<i64>().ok());
    if level.is_some_and(|level| !(0..=2).contains(&level)) {
        return Err("-X importtime and PYTHONPROFILEIMPORTTIME must be 0, 1 or 2".into());
    }
    // Thread-local bytecode changes only CPython's speed, so either setting is accepted.
    let is_invalid = |value: &str| !matches!(value, "0" | "1");
    if settings.x_option("tlbc").is_some_and(is_invalid) {
        return Err("-X tlbc=n: n is missing or invalid".into());
    }
    if text("PYTHON_TLBC", settings).as_deref().is_some_and(is_invalid) {
        return Err("PYTHON_TLBC=N: N is missing or invalid".into());
    }
    Ok(())
}

fn choose_encodings(settings: &mut Settings) -> Result<(), Error> {
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().filter_map(env::var_os).find(|name| !name.is_empty());
    let locale = locale.map_or("C".to_owned(), |name| name.to_string_lossy().into_owned());
    settings.utf8_mode = match option("utf8", "PYTHONUTF8", settings).as_deref() {
        None => locale == "C" || locale == "POSIX",
        Some("" | "1") => true,
        Some("0") => false,
        Some(_) => return Err("-X utf8 and PYTHONUTF8 must be 0 or 1".into()),
    };
    let chosen = text("PYTHONIOENCODING", settings).unwrap_or_default();
    let (encoding, errors) = chosen.split_once(':').unwrap_or((&chosen, ""));
    if !encoding.is_empty() {
        settings.stream_encoding = encoding.to_owned();
    }
    if !errors.is_empty() {
        settings.stream_errors = errors.to_owned();
    } else if encoding.is_empty()
        && (settings.utf8_mode || matches!(&*locale, "C" | "POSIX") || locale.starts_with("C."))
    {
        settings.stream_errors = "surrogateescape".to_owned();
    }
    Ok(())
}

/// Orders the warning options from lowest to highest priority.
fn gather_warning_options(settings: &mut Settings) {
    let (inherited, given) = (text("PYTHONWARNINGS", settings), std::mem::take(&mut settings.warning_options));
    let bytes =
        [None, Some("default::BytesWarning"), Some("error::BytesWarning")][settings.bytes_warning.min(2) as usize];
    let options = settings.dev_mode.then_some("default").into_iter();
    let options = options.chain(inherited.iter().flat_map(|list| list.split(',')).filter(|option| !option.is_empty()));
    for option in options.chain(given.iter().map(String::as_str)).chain(bytes) {
        if !settings.warning_options.iter().any(|known| known == option) {
            settings.warning_options.push(option.to_owned());
        }
    }
}
