//! Compiles the standard library with pyweft's overrides, and writes what `src/lib.rs` embeds.

mod patch;

use std::collections::BTreeMap;
use std::error::Error;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

use pyweft_compiler::bytecode::{Code, Constant};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Packages that need Tk, and additions that only their source project uses.
const LEFT_OUT: &[&str] = &[
    "_dummy_os.py",
    "_dummy_thread.py",
    "_pycodecs.py",
    "dummy_threading.py",
    "idlelib",
    "tkinter",
    "turtle.py",
    "turtledemo",
];

/// The folders whose other files the library's modules read.
const DATA_FOLDERS: &[&str] = &["ensurepip/_bundled", "pydoc_data", "venv/scripts/common", "venv/scripts/posix"];

/// Adds the text of the files under `folder` that end in `suffix`, by their paths after `prefix`.
fn read_tree(folder: &Path, prefix: &str, suffix: &str, files: &mut BTreeMap<String, String>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = format!("{prefix}{}", entry.file_name().to_string_lossy());
        if LEFT_OUT.contains(&path.as_str()) {
            continue;
        }
        if entry.file_type()?.is_dir() {
            read_tree(&entry.path(), &format!("{path}/"), suffix, files)?;
        } else if path.ends_with(suffix) {
            files.insert(path, fs::read_to_string(entry.path())?);
        }
    }
    Ok(())
}

/// Adds the modules of `folder` to `sources`, and applies its patches.
fn apply_folder(folder: &str, sources: &mut BTreeMap<String, String>) -> Result<()> {
    let mut patches = BTreeMap::new();
    read_tree(Path::new(folder), "", ".py", sources)?;
    read_tree(Path::new(folder), "", ".py.patch", &mut patches)?;
    for (name, edits) in patches {
        let source =
            sources.get_mut(name.trim_end_matches(".patch")).ok_or(format!("{folder}/{name} has no module"))?;
        *source = patch::apply(std::mem::take(source), &edits).map_err(|fault| format!("{folder}/{name}: {fault}"))?;
    }
    Ok(())
}

fn read_sources() -> Result<BTreeMap<String, String>> {
    let mut sources = BTreeMap::new();
    read_tree(Path::new(rustpython_pylib::LIB_PATH), "", ".py", &mut sources)?;
    apply_folder("backports", &mut sources)?;
    apply_folder("overrides", &mut sources)?;
    Ok(sources)
}

/// The array of paths and contents that `src/lib.rs` includes.
fn list_data_files() -> Result<String> {
    let mut entries = BTreeMap::new();
    for folder in DATA_FOLDERS {
        for entry in fs::read_dir(Path::new(rustpython_pylib::LIB_PATH).join(folder))? {
            let entry = entry?;
            let (path, place) = (format!("{folder}/{}", entry.file_name().to_string_lossy()), entry.path());
            if entry.file_type()?.is_file() && !path.ends_with(".py") {
                entries.insert(path.clone(), format!("({path:?}, include_bytes!({place:?})),\n"));
            }
        }
    }
    Ok(format!("[{}]", entries.into_values().collect::<String>()))
}

/// What `decode` in `src/lib.rs` reads.
fn encode(code: &Code) -> Result<Vec<u8>> {
    let (mut outer, mut inner) = (code.clone(), Vec::new());
    for (place, constant) in outer.constants.iter_mut().enumerate() {
        if let Constant::Code(code) = constant {
            inner.push((place, encode(code)?));
            *constant = Constant::None;
        }
    }
    Ok(postcard::to_allocvec(&(outer, inner))?)
}

/// The encoded code, from `cached` if the same compiler made that from the same source.
fn compile(source: &str, compiler_built: SystemTime, cached: &Path) -> Result<Vec<u8>> {
    let mut hasher = DefaultHasher::new();
    (source, compiler_built).hash(&mut hasher);
    let stamp = hasher.finish().to_le_bytes();
    if let Some(code) = fs::read(cached).unwrap_or_default().strip_suffix(&stamp) {
        return Ok(code.to_vec());
    }
    let code = encode(&pyweft_compiler::compile(source, &Default::default(), &Default::default())?.code)?;
    fs::write(cached, [&code[..], &stamp].concat())?;
    Ok(code)
}

fn build() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let compiler_built = env::current_exe()?.metadata()?.modified()?;
    let (mut sources, mut code, mut entries) = (String::new(), Vec::new(), BTreeMap::new());
    for (path, source) in read_sources()? {
        let package = path.strip_suffix("/__init__.py");
        let (name, is_package) = (package.unwrap_or(path.trim_end_matches(".py")).replace('/', "."), package.is_some());
        let cached = out.join(format!("{name}.cached"));
        let encoded = compile(&source, compiler_built, &cached).map_err(|fault| format!("{path}: {fault}"))?;
        let (source_range, code_range) =
            (sources.len()..sources.len() + source.len(), code.len()..code.len() + encoded.len());
        sources += &source;
        code.extend(encoded);
        let fields =
            format!("path: {path:?}, is_package: {is_package}, source: {source_range:?}, code: {code_range:?}");
        entries.insert(name.clone(), format!("Module {{ name: {name:?}, {fields} }},\n"));
    }
    fs::write(out.join("sources.txt"), sources)?;
    fs::write(out.join("code.bin"), code)?;
    fs::write(out.join("data_files.rs"), list_data_files()?)?;
    Ok(fs::write(out.join("modules.rs"), format!("[{}]", entries.into_values().collect::<String>()))?)
}

fn main() {
    println!("cargo::rerun-if-changed=backports");
    println!("cargo::rerun-if-changed=overrides");
    if let Err(fault) = build() {
        fault.to_string().lines().for_each(|line| println!("cargo::error={line}"));
    }
}
