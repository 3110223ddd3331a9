//! Everything that is embedded decodes and verifies.

use pyweft_compiler::bytecode::{Code, Constant};

fn verify(code: &Code) {
    assert_eq!(code.verify(), Ok(()), "in {}", code.qualified_name);
    for constant in &code.constants {
        if let Constant::Code(inner) = constant {
            verify(inner);
        }
    }
}

#[test]
fn all_code_verifies() {
    assert!(pyweft_library::modules().len() > 500);
    pyweft_library::modules().iter().for_each(|module| verify(&module.code()));
}

#[test]
fn modules_are_found_by_dotted_name() {
    let (package, module) = (pyweft_library::find("json").unwrap(), pyweft_library::find("json.decoder").unwrap());
    assert_eq!((package.is_package, package.path), (true, "json/__init__.py"));
    assert_eq!((module.is_package, module.path), (false, "json/decoder.py"));
    assert!(module.source().contains("class JSONDecoder"));
    assert!(pyweft_library::find("json.__init__").is_none());
}

#[test]
fn patches_are_applied() {
    assert!(!pyweft_library::find("site").unwrap().source().contains("RustPython"));
}
