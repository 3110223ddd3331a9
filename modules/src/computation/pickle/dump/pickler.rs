//! `Pickler`, and the view of its memo.

use pyweft_objects::Builtin;
use pyweft_objects::prelude::*;

use super::super::hooks;
use super::{Memo, Options, Writer, pickling_error};

/// Writes pickles to a binary file. An object that it has already written is written again as a reference.
#[derive(Trace, Default)]
#[class(module = "_pickle", subclassable, methods)]
pub struct Pickler {
    state: Locked<State>,
    memo: Locked<Memo>,
    persistent_id: Slot,
    dispatch_table: Slot,
}

#[derive(Trace, Default)]
struct State {
    options: Options,
    is_running: bool,
}

fn already_used() -> Raised {
    runtime_error("Pickler object is already used")
}

impl Pickler {
    fn run(this: &Ref<Self>, mut options: Options, object: &Value, t: &mut Thread) -> PyResult<()> {
        let is_default = |hook: &Value| {
            hook.downcast::<Builtin>().is_some_and(|method| {
                method.name() == "persistent_id" && method.owner().is_some_and(|owner| owner.is(Pickler::class()))
            })
        };
        options.persistent_id = Some(this.as_value().get_attr(name!("persistent_id"), t)?).filter(|it| !is_default(it));
        options.reducer_override = this.as_value().find_attr(name!("reducer_override"), t)?;
        options.dispatch_table = this.dispatch_table.get();
        Writer::new(options, &this.memo).dump(object, t).map(drop)
    }
}

#[methods]
impl Pickler {
    fn __new__(class: &Ref<Type>, _: Args<'_>) -> PyResult<Ref<Self>> {
        Ref::with_class(class, Pickler::default())
    }

    fn __init__(
        this: &Ref<Self>,
        #[named] file: &Value,
        protocol: Nullable<i64>,
        #[default(true)] fix_imports: bool,
        buffer_callback: Nullable<Value>,
        t: &mut Thread,
    ) -> PyResult<()> {
        let options = Options::new(protocol.0, fix_imports, buffer_callback.0)?.writing_to(file, t)?;
        let was_initialized = this.state.update(options, t, |state, options| {
            (!state.is_running).then(|| std::mem::replace(&mut state.options, options).write.is_some())
        });
        if was_initialized.ok_or_else(already_used)? {
            this.clear_memo(t);
            this.persistent_id.take(t);
            this.dispatch_table.take(t);
        }
        if this.dispatch_table.is_empty() {
            let inherited = this.as_value().find_attr(name!("dispatch_table"), t)?;
            this.dispatch_table.replace(inherited, t);
        }
        Ok(())
    }

    /// Writes the pickle of `obj` to the file.
    fn dump(this: &Ref<Self>, obj: &Value, t: &mut Thread) -> PyResult<()> {
        let mut state = this.state.lock(t);
        let options = state.options.clone();
        let was_running = options.write.is_some() && std::mem::replace(&mut state.is_running, true);
        drop(state);
        if options.write.is_none() {
            let class = this.as_value().type_name();
            return Err(pickling_error(format!("Pickler.__init__() was not called by {class}.__init__()")));
        } else if was_running {
            return Err(already_used());
        }
        let outcome = Pickler::run(this, options, obj, t);
        this.state.lock(t).is_running = false;
        outcome
    }

    /// Forgets the objects that have been written, so that the next pickle stands alone.
    fn clear_memo(&self, t: &mut Thread) {
        *self.memo.lock(t) = Memo::default();
    }

    /// Returns None, which has `obj` pickled as usual. Override it to save an id in place of the object.
    fn persistent_id(&self, _obj: &Value) {}

    fn __getattribute__(this: &Ref<Self>, name: &Value, t: &mut Thread) -> PyResult<Value> {
        hooks::get_attribute(this.as_value(), name, name!("persistent_id"), &this.persistent_id, t)
    }

    fn __setattr__(this: &Ref<Self>, name: &Value, value: Value, t: &mut Thread) -> PyResult<()> {
        hooks::set_attribute(this.as_value(), name, Some(value), name!("persistent_id"), &this.persistent_id, t)
    }

    fn __delattr__(this: &Ref<Self>, name: &Value, t: &mut Thread) -> PyResult<()> {
        hooks::set_attribute(this.as_value(), name, None, name!("persistent_id"), &this.persistent_id, t)
    }

    /// A mapping from classes to reduction functions, to use in place of `copyreg`'s.
    #[field]
    fn dispatch_table(this: &Ref<Self>) -> PyResult<Value> {
        this.dispatch_table.get().ok_or_else(|| hooks::missing_attribute(this.as_value(), name!("dispatch_table")))
    }

    #[setter]
    fn set_dispatch_table(&self, table: Option<Value>, t: &mut Thread) -> PyResult<()> {
        let is_deletion = table.is_none();
        match self.dispatch_table.replace(table, t) {
            None if is_deletion => Err(attribute_error("dispatch_table")),
            _ => Ok(()),
        }
    }

    /// Whether the protocol is a binary one.
    #[field]
    fn bin(&self, t: &mut Thread) -> u8 {
        self.state.lock(t).options.is_binary.into()
    }

    #[setter]
    fn set_bin(&self, flag: i32, t: &mut Thread) {
        self.state.lock(t).options.is_binary = flag != 0;
    }

    /// Whether to do without the memo, which refuses cycles and writes shared objects twice.
    #[field]
    fn fast(&self, t: &mut Thread) -> u8 {
        self.state.lock(t).options.is_fast.into()
    }

    #[setter]
    fn set_fast(&self, flag: i32, t: &mut Thread) {
        self.state.lock(t).options.is_fast = flag != 0;
    }

    #[getter]
    fn memo(this: &Ref<Self>) -> Value {
        Value::new(PicklerMemoProxy(this.clone()))
    }

    #[setter]
    fn set_memo(&self, source: Option<&Value>, t: &mut Thread) -> PyResult<()> {
        let source = source.ok_or_else(|| type_error("attribute deletion is not supported"))?;
        let entries = if let Some(proxy) = source.downcast::<PicklerMemoProxy>() {
            proxy.0.memo.lock(t).entries()?
        } else if let Some(dict) = source.downcast::<Dict>() {
            memory::try_collect(dict.items().map(|(_, entry)| match entry.downcast::<Tuple>().map(|it| it.items()) {
                Some([index, object]) => t.poll().and_then(|()| Ok((index.convert(t)?, object.clone()))),
                _ => Err(type_error("'memo' values must be 2-item tuples")),
            }))?
        } else {
            let given = source.type_name();
            return Err(type_error(format!("'memo' attribute must be a PicklerMemoProxy object or dict, not {given}")));
        };
        let memo = Memo::from_entries(entries, t)?;
        *self.memo.lock(t) = memo;
        Ok(())
    }
}

/// The memo of a pickler.
#[derive(Trace)]
#[class(module = "_pickle", unhashable, methods)]
struct PicklerMemoProxy(Ref<Pickler>);

#[methods]
impl PicklerMemoProxy {
    /// Empties the memo.
    fn clear(&self, t: &mut Thread) {
        self.0.clear_memo(t);
    }

    /// A dict from the id of each object to its index and the object.
    fn copy(&self, t: &mut Thread) -> PyResult<Ref<Dict>> {
        let entries = self.0.memo.lock(t).entries()?;
        let dict = Dict::with_capacity(entries.len())?;
        for (index, object) in entries {
            t.poll()?;
            dict.insert(object.identity(), (index, object), t)?;
        }
        Ok(dict)
    }

    fn __reduce__(&self, t: &mut Thread) -> PyResult<Value> {
        Ok((Dict::class(), (self.copy(t)?,)).into())
    }
}
