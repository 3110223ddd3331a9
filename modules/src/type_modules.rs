//! `_typing`, which names the classes that type hints are made of.

use pyweft_objects::builtins::typing::{
    Generic, NoDefaultType, ParamSpec, ParamSpecArgs, ParamSpecKwargs, TypeAliasType, TypeVar, TypeVarTuple, Union,
};
use pyweft_objects::prelude::*;

pub fn init_typing(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Typing::functions(), t)?;
    module.add_class::<TypeVar>(t)?;
    module.add_class::<TypeVarTuple>(t)?;
    module.add_class::<ParamSpec>(t)?;
    module.add_class::<ParamSpecArgs>(t)?;
    module.add_class::<ParamSpecKwargs>(t)?;
    module.add_class::<TypeAliasType>(t)?;
    module.add_class::<Generic>(t)?;
    module.add_class::<Union>(t)?;
    module.add("NoDefault", NoDefaultType::instance(t), t)
}

struct Typing;

#[functions("_typing")]
impl Typing {
    /// Gives back its argument.
    fn _idfunc(x: Value) -> Value {
        x
    }
}
