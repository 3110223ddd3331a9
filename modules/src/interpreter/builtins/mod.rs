//! The `builtins` module.

mod asynchronous;
mod characters;
mod console;
mod execution;
mod iteration;
mod namespaces;
mod numeric;
mod reflection;

use pyweft_objects::builtins::{
    ByteArray, ClassMethod, Complex, FrozenSet, MemoryView, Property, Range, Set, Slice, StaticMethod, Super,
};
use pyweft_objects::prelude::*;

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add("__doc__", "The functions, classes and constants that need no import.", t)?;
    module.add_functions(execution::Execution::functions(), t)?;
    module.add_functions(asynchronous::Asynchronous::functions(), t)?;
    module.add_functions(console::Console::functions(), t)?;
    module.add_functions(crate::interpreter::import::Importing::functions(), t)?;
    crate::os::io::add_open(module, t)?;
    iteration::init(module, t)?;
    module.add_functions(numeric::Numeric::functions(), t)?;
    module.add_functions(namespaces::Namespaces::functions(), t)?;
    module.add_functions(reflection::Reflection::functions(), t)?;
    module.add_functions(characters::Characters::functions(), t)?;

    module.add("None", Value::NONE, t)?;
    module.add("Ellipsis", Value::ELLIPSIS, t)?;
    module.add("NotImplemented", Value::NOT_IMPLEMENTED, t)?;
    module.add("False", false, t)?;
    module.add("True", true, t)?;
    module.add("__debug__", true, t)?;

    let classes = [
        Bool::class(),
        ByteArray::class(),
        Bytes::class(),
        ClassMethod::class(),
        Complex::class(),
        Dict::class(),
        Float::class(),
        FrozenSet::class(),
        Int::class(),
        List::class(),
        MemoryView::class(),
        Object::class(),
        Property::class(),
        Range::class(),
        Set::class(),
        Slice::class(),
        StaticMethod::class(),
        Str::class(),
        Super::class(),
        Tuple::class(),
        Type::class(),
    ];
    for class in classes.into_iter().chain(exceptions::builtin_classes()) {
        class.declare();
        module.dict.insert(class.name(), class, t)?;
    }
    module.add("EnvironmentError", exceptions::OSError::class(), t)?;
    module.add("IOError", exceptions::OSError::class(), t)
}
