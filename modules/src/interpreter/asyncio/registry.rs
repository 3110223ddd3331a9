//! Which tasks exist, and which loop and task are running.

use pyweft_objects::WeakRef;
use pyweft_objects::builtins::Set;
use pyweft_objects::prelude::*;

use super::future::Future;
use super::loop_of;
use super::task::Task;

#[derive(Trace)]
pub struct Registry {
    /// A weak reference to each pending `Task`, by its id.
    tasks: Ref<Dict>,
    /// A `WeakSet` of the tasks of other classes, once there is one, and those of them that are starting eagerly.
    foreign_tasks: Slot,
    eager_foreign_tasks: Ref<Set>,
    /// The task that each loop is running, by the loop's identity. A host's callback can run one loop inside another.
    current: Ref<Dict>,
    last_number: Locked<u64>,
}

impl Default for Registry {
    fn default() -> Registry {
        Registry {
            tasks: Dict::new(),
            foreign_tasks: Slot::empty(),
            eager_foreign_tasks: Set::new(),
            current: Dict::new(),
            last_number: Locked::default(),
        }
    }
}

#[derive(Default)]
struct RunningLoop(Option<Value>);

impl Registry {
    pub fn next_number(&self, t: &mut Thread) -> u64 {
        let mut number = self.last_number.lock(t);
        *number += 1;
        *number
    }

    pub fn add(&self, task: &Ref<Task>, t: &mut Thread) -> PyResult<()> {
        let reference = WeakRef::obtain(WeakRef::class(), task.as_value(), None, t)?;
        self.tasks.insert(task.as_value().id(), reference, t).map(|_| task.is_registered.set(true, t))
    }

    pub fn remove(&self, task: &Ref<Task>, t: &mut Thread) -> PyResult<()> {
        if task.is_registered.get() {
            self.tasks.remove(&task.as_value().id().into(), t)?;
            task.is_registered.set(false, t);
        }
        Ok(())
    }

    fn current_of(&self, event_loop: &Value, t: &mut Thread) -> PyResult<Option<Value>> {
        self.current.get_hashed(event_loop, event_loop.identity_hash(), t)
    }

    pub fn swap_current(&self, event_loop: &Value, task: Option<Value>, t: &mut Thread) -> PyResult<Option<Value>> {
        let hash = event_loop.identity_hash();
        match task {
            Some(task) => self.current.insert_hashed(event_loop.clone(), hash, task, t),
            None => self.current.remove_if(event_loop, hash, |_| true, t),
        }
    }

    pub fn enter(&self, event_loop: &Value, task: &Value, t: &mut Thread) -> PyResult<()> {
        if let Some(other) = self.current_of(event_loop, t)? {
            let (task, other) = (task.repr(t)?, other.repr(t)?);
            return Err(runtime_error(format!(
                "Cannot enter into task {task} while another task {other} is being executed."
            )));
        }
        self.swap_current(event_loop, Some(task.clone()), t).map(drop)
    }

    pub fn leave(&self, event_loop: &Value, task: &Value, t: &mut Thread) -> PyResult<()> {
        if self.current.remove_if(event_loop, event_loop.identity_hash(), |current| current.is(task), t)?.is_some() {
            return Ok(());
        }
        let (task, current) = (task.repr(t)?, Value::from(self.current_of(event_loop, t)?).repr(t)?);
        Err(runtime_error(format!("Leaving task {task} does not match the current task {current}.")))
    }

    /// The tasks of every loop. Some may be done.
    fn all(&self, t: &mut Thread) -> PyResult<Vec<Value>> {
        // The eager tasks come first, so that one that becomes scheduled meanwhile is not missed.
        let mut tasks = self.eager_foreign_tasks.to_vec(t)?;
        if let Some(foreign) = self.foreign_tasks.get() {
            let foreign = foreign.to_vec(t)?;
            memory::append(&mut tasks, &foreign)?;
        }
        for (_, reference) in self.tasks.duplicate(t)?.items() {
            t.poll()?;
            if let Some(task) = reference.downcast::<WeakRef>().and_then(|reference| reference.get(t)) {
                memory::push(&mut tasks, task)?;
            }
        }
        Ok(tasks)
    }
}

/// The running loop, or else the policy's.
pub fn event_loop_or_default(t: &mut Thread) -> PyResult<Value> {
    match Functions::_get_running_loop(t) {
        Some(running) => Ok(running),
        None => t.import_from("asyncio.events", "_get_event_loop_policy")?.call0(t)?.call_method(
            name!("get_event_loop"),
            &[],
            t,
        ),
    }
}

pub struct Functions;

#[functions("_asyncio")]
impl Functions {
    /// The loop that is running on this thread, or `None`.
    fn _get_running_loop(t: &mut Thread) -> Option<Value> {
        t.existing_local::<RunningLoop>()?.0.clone()
    }

    /// Record the loop that is running on this thread.
    fn _set_running_loop(#[rename("loop")] event_loop: Value, t: &mut Thread) {
        t.local::<RunningLoop>().0 = event_loop.unless_none();
    }

    /// The loop that is running on this thread. Raises `RuntimeError` if there is none.
    fn get_running_loop(t: &mut Thread) -> PyResult<Value> {
        Functions::_get_running_loop(t).ok_or_else(|| runtime_error("no running event loop"))
    }

    /// The running loop, or else the one that has been set for this thread.
    fn get_event_loop(t: &mut Thread) -> PyResult<Value> {
        event_loop_or_default(t)
    }

    /// The task that a loop is running, or `None`. The default is the running loop.
    fn current_task(
        #[named]
        #[rename("loop")]
        event_loop: Nullable<Value>,
        t: &mut Thread,
    ) -> PyResult<Option<Value>> {
        let event_loop = event_loop.0.map_or_else(|| Functions::get_running_loop(t), Ok)?;
        t.state::<Registry>().current_of(&event_loop, t)
    }

    /// The set of a loop's tasks that are not done. The default is the running loop.
    fn all_tasks(
        #[named]
        #[rename("loop")]
        event_loop: Nullable<Value>,
        t: &mut Thread,
    ) -> PyResult<Ref<Set>> {
        let event_loop = event_loop.0.map_or_else(|| Functions::get_running_loop(t), Ok)?;
        let pending = Set::new();
        for task in t.state::<Registry>().all(t)? {
            t.poll()?;
            let is_done = |t: &mut Thread| match Future::unless_subclassed(&task) {
                Some(native) => Ok(native.is_done(t)),
                None => task.call_method(name!("done"), &[], t)?.is_true(t),
            };
            if loop_of(&task, t)?.is(&event_loop) && !is_done(t)? {
                pending.add(task, t)?;
            }
        }
        Ok(pending)
    }

    /// Make `all_tasks` list a task for as long as it lives.
    fn _register_task(#[named] task: &Value, t: &mut Thread) -> PyResult<()> {
        let registry = t.state::<Registry>();
        if let Some(native) = task.downcast::<Task>() {
            return registry.add(native, t);
        }
        let foreign = match registry.foreign_tasks.get() {
            Some(foreign) => foreign,
            None => registry.foreign_tasks.get_or_insert(t.import_from("weakref", "WeakSet")?.call0(t)?, t),
        };
        foreign.call_method(name!("add"), std::slice::from_ref(task), t).map(drop)
    }

    /// Undo `_register_task`.
    fn _unregister_task(#[named] task: &Value, t: &mut Thread) -> PyResult<()> {
        let registry = t.state::<Registry>();
        match (task.downcast::<Task>(), registry.foreign_tasks.get()) {
            (Some(native), _) => registry.remove(native, t),
            (None, Some(foreign)) => foreign.call_method(name!("discard"), std::slice::from_ref(task), t).map(drop),
            (None, None) => Ok(()),
        }
    }

    /// Make `all_tasks` list a task that is about to start eagerly.
    fn _register_eager_task(#[named] task: Value, t: &mut Thread) -> PyResult<()> {
        t.state::<Registry>().eager_foreign_tasks.add(task, t)
    }

    /// Undo `_register_eager_task`.
    fn _unregister_eager_task(#[named] task: &Value, t: &mut Thread) -> PyResult<()> {
        t.state::<Registry>().eager_foreign_tasks.discard(task, t).map(drop)
    }

    /// Record that a loop starts to run a step of a task.
    fn _enter_task(
        #[named]
        #[rename("loop")]
        event_loop: &Value,
        task: &Value,
        t: &mut Thread,
    ) -> PyResult<()> {
        t.state::<Registry>().enter(event_loop, task, t)
    }

    /// Record that the step has ended.
    fn _leave_task(
        #[named]
        #[rename("loop")]
        event_loop: &Value,
        task: &Value,
        t: &mut Thread,
    ) -> PyResult<()> {
        t.state::<Registry>().leave(event_loop, task, t)
    }

    /// Make a task, or `None`, the loop's current one, and give the one before.
    fn _swap_current_task(
        #[named]
        #[rename("loop")]
        event_loop: &Value,
        task: Value,
        t: &mut Thread,
    ) -> PyResult<Option<Value>> {
        t.state::<Registry>().swap_current(event_loop, task.unless_none(), t)
    }
}
