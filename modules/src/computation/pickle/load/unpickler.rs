//! `Unpickler`, and the view of its memo.

use pyweft_objects::prelude::*;

use super::super::{hooks, names};
use super::instances::no_persistent_load;
use super::{File, Input, Memo, Options, Reader, Setting, unpickling_error};

/// Reads pickles from a binary file. `encoding` and `errors` say how to decode Python 2's strings.
#[derive(Trace, Default)]
#[class(module = "_pickle", subclassable, methods)]
pub struct Unpickler {
    state: Locked<State>,
    memo: Locked<Memo>,
    persistent_load: Slot,
}

#[derive(Trace, Default)]
struct State {
    /// `None` until `__init__` has run.
    source: Option<(File, Options)>,
    /// The protocol of the last pickle, which `find_class` follows.
    protocol: u8,
    is_running: bool,
}

fn already_used() -> Raised {
    runtime_error("Unpickler object is already used")
}

impl Unpickler {
    pub(super) fn set_protocol(&self, protocol: u8, t: &mut Thread) {
        self.state.lock(t).protocol = protocol;
    }
}

#[methods]
impl Unpickler {
    fn __new__(class: &Ref<Type>, _: Args<'_>) -> PyResult<Ref<Self>> {
        Ref::with_class(class, Unpickler::default())
    }

    fn __init__(
        &self,
        #[named] file: &Value,
        #[keyword_only]
        #[default(true)]
        fix_imports: bool,
        #[default(Setting::Default("ASCII"))] encoding: Setting,
        #[default(Setting::Default("strict"))] errors: Setting,
        buffers: Nullable<&Value>,
        t: &mut Thread,
    ) -> PyResult<()> {
        let source = (File::new(file, t)?, Options::new(fix_imports, encoding, errors, buffers.0, t)?);
        let was_initialized = self
            .state
            .update(source, t, |state, source| (!state.is_running).then(|| state.source.replace(source).is_some()));
        if was_initialized.ok_or_else(already_used)? {
            self.persistent_load.take(t);
        }
        self.set_protocol(0, t);
        *self.memo.lock(t) = Memo::default();
        Ok(())
    }

    /// Reads one pickled object from the file.
    fn load(this: &Ref<Self>, t: &mut Thread) -> PyResult<Value> {
        let mut state = this.state.lock(t);
        let source = state.source.clone();
        let was_running = source.is_some() && std::mem::replace(&mut state.is_running, true);
        drop(state);
        let Some((file, options)) = source else {
            let class = this.as_value().type_name();
            return Err(unpickling_error(format!("Unpickler.__init__() was not called by {class}.__init__()")));
        };
        if was_running {
            return Err(already_used());
        }
        let outcome = Reader::new(Input::of_file(file), options, &this.memo, Some(this)).load(t);
        this.state.lock(t).is_running = false;
        outcome
    }

    /// Imports a module and returns the object with this name in it. Override it to limit what a pickle can call.
    fn find_class(&self, module_name: &Value, global_name: &Value, t: &mut Thread) -> PyResult<Value> {
        let state = self.state.lock(t);
        let (protocol, fix_imports) = (state.protocol, state.source.as_ref().is_some_and(|it| it.1.fix_imports));
        drop(state);
        names::find_class(module_name, global_name, protocol, fix_imports, t)
    }

    /// Raises UnpicklingError. Override it to return the object with a persistent id.
    fn persistent_load(&self, _pid: &Value) -> PyResult<()> {
        Err(no_persistent_load())
    }

    fn __getattribute__(this: &Ref<Self>, name: &Value, t: &mut Thread) -> PyResult<Value> {
        hooks::get_attribute(this.as_value(), name, name!("persistent_load"), &this.persistent_load, t)
    }

    fn __setattr__(this: &Ref<Self>, name: &Value, value: Value, t: &mut Thread) -> PyResult<()> {
        hooks::set_attribute(this.as_value(), name, Some(value), name!("persistent_load"), &this.persistent_load, t)
    }

    fn __delattr__(this: &Ref<Self>, name: &Value, t: &mut Thread) -> PyResult<()> {
        hooks::set_attribute(this.as_value(), name, None, name!("persistent_load"), &this.persistent_load, t)
    }

    #[getter]
    fn memo(this: &Ref<Self>) -> Value {
        Value::new(UnpicklerMemoProxy(this.clone()))
    }

    #[setter]
    fn set_memo(&self, source: Option<&Value>, t: &mut Thread) -> PyResult<()> {
        let source = source.ok_or_else(|| type_error("attribute deletion is not supported"))?;
        let entries = match (source.downcast::<UnpicklerMemoProxy>(), source.downcast::<Dict>()) {
            (Some(proxy), _) => proxy.copy(t)?,
            (_, Some(dict)) => dict.clone(),
            _ => {
                return Err(type_error(format!(
                    "'memo' attribute must be an UnpicklerMemoProxy object or dict, not {}",
                    source.type_name()
                )));
            }
        };
        let mut memo = Memo::default();
        for (index, object) in entries.items() {
            t.poll()?;
            if !index.is_int() {
                return Err(type_error("memo key must be integers"));
            }
            let index = usize::try_from(index.convert::<isize>(t)?);
            memo.insert(index.map_err(|_| value_error("memo key must be positive integers."))?, object)?;
        }
        *self.memo.lock(t) = memo;
        Ok(())
    }
}

/// The memo of an unpickler.
#[derive(Trace)]
#[class(module = "_pickle", unhashable, methods)]
struct UnpicklerMemoProxy(Ref<Unpickler>);

#[methods]
impl UnpicklerMemoProxy {
    /// Empties the memo.
    fn clear(&self, t: &mut Thread) {
        *self.0.memo.lock(t) = Memo::default();
    }

    /// A dict from each index to its object.
    fn copy(&self, t: &mut Thread) -> PyResult<Ref<Dict>> {
        let entries = self.0.memo.lock(t).entries()?;
        let dict = Dict::with_capacity(entries.len())?;
        for (index, object) in entries {
            t.poll()?;
            dict.insert(index, object, t)?;
        }
        Ok(dict)
    }

    fn __reduce__(&self, t: &mut Thread) -> PyResult<Value> {
        Ok((Dict::class(), (self.copy(t)?,)).into())
    }
}
