//! `_typing` and `_types`, which name built-in classes.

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

/// The class in which C extensions wrap pointers. There are no such extensions here, so it has no instances.
#[class(name = "PyCapsule")]
struct Capsule;

pub fn init_types(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    use pyweft_objects::{builtins, native};
    use pyweft_vm::generator;

    let classes = [
        ("AsyncGeneratorType", generator::AsyncGenerator::class()),
        ("BuiltinFunctionType", native::Builtin::class()),
        ("BuiltinMethodType", native::Builtin::class()),
        ("CapsuleType", Capsule::class()),
        ("CellType", builtins::Cell::class()),
        ("ClassMethodDescriptorType", native::ClassMethodDescriptor::class()),
        ("CodeType", pyweft_vm::Code::class()),
        ("CoroutineType", generator::Coroutine::class()),
        ("EllipsisType", builtins::EllipsisType::class()),
        ("FrameType", pyweft_vm::FrameObject::class()),
        ("FunctionType", pyweft_vm::Function::class()),
        ("GeneratorType", generator::Generator::class()),
        ("GenericAlias", builtins::GenericAlias::class()),
        ("GetSetDescriptorType", native::GetSetDescriptor::class()),
        ("LambdaType", pyweft_vm::Function::class()),
        ("MappingProxyType", builtins::MappingProxy::class()),
        ("MemberDescriptorType", native::MemberDescriptor::class()),
        ("MethodDescriptorType", native::MethodDescriptor::class()),
        ("MethodType", builtins::BoundMethod::class()),
        ("MethodWrapperType", native::MethodWrapper::class()),
        ("ModuleType", Module::class()),
        ("NoneType", builtins::NoneType::class()),
        ("NotImplementedType", builtins::NotImplementedType::class()),
        ("SimpleNamespace", builtins::SimpleNamespace::class()),
        ("TracebackType", exceptions::Traceback::class()),
        ("UnionType", Union::class()),
        ("WrapperDescriptorType", native::WrapperDescriptor::class()),
    ];
    classes.into_iter().try_for_each(|(name, class)| module.add(name, class, t))
}
