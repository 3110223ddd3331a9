//! `_lsprof`: the profiler under `cProfile`. It is a `sys.monitoring` tool, so it sees every thread.

mod tallies;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use pyweft_objects::exceptions::display::report_unraisable;
use pyweft_objects::exceptions::{Exception, MemoryError, ValueError};
use pyweft_objects::prelude::*;
use pyweft_objects::thread::{Capability, Unraisable};
use pyweft_objects::{Builtin, Kind, struct_sequence};
use pyweft_system::time::{self, CLOCK_MONOTONIC};
use pyweft_vm::Code;
use pyweft_vm::observe::{Event, Shortcut, Tools};
use tallies::{Function, Tallies, Tally};

use crate::os::time::Clocks;

/// `sys.monitoring.PROFILER_ID`.
const TOOL: u8 = 2;

/// Each event, and the method that it goes to.
const CALLBACKS: [(Event, &str); 9] = [
    (Event::Start, "_pystart_callback"),
    (Event::Resume, "_pystart_callback"),
    (Event::Throw, "_pythrow_callback"),
    (Event::Return, "_pyreturn_callback"),
    (Event::Yield, "_pyreturn_callback"),
    (Event::Unwind, "_pyreturn_callback"),
    (Event::Call, "_ccall_callback"),
    (Event::NativeReturn, "_creturn_callback"),
    (Event::NativeRaise, "_creturn_callback"),
];

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_class::<Profiler>(t)?;
    module.add_class::<Entry>(t)?;
    module.add_class::<Subentry>(t)
}

struct_sequence! {
    /// All the calls of one function. `calls` has those that it made, or is `None`.
    struct Entry("_lsprof", "profiler_entry") { code, callcount, reccallcount, totaltime, inlinetime, calls }
}

struct_sequence! {
    /// The calls of one function from one caller.
    struct Subentry("_lsprof", "profiler_subentry") { code, callcount, reccallcount, totaltime, inlinetime }
}

/// Counts and times calls while it is enabled. `timer` gives seconds, or whole ticks of `timeunit` seconds.
#[derive(Trace)]
#[class(module = "_lsprof", subclassable, methods)]
struct Profiler {
    timer: Slot,
    /// The bits of a float.
    time_unit: AtomicU64,
    counts_callers: AtomicBool,
    counts_builtins: AtomicBool,
    is_enabled: AtomicBool,
    /// Set when a call has gone unrecorded for lack of memory.
    has_gaps: AtomicBool,
    /// Each function's code object or description. Holding a code object keeps its address from being reused.
    labels: Ref<Dict>,
    tallies: Locked<Tallies>,
}

/// Whether a thread is inside a profiler's timer.
#[derive(Default)]
struct InTimer(bool);

fn check_outside_timer(action: &str, t: &mut Thread) -> PyResult<()> {
    if t.local::<InTimer>().0 {
        Err(runtime_error(format!("cannot {action} profiler in external timer")))
    } else {
        Ok(())
    }
}

fn monitoring(function: Name, args: &[Value], t: &mut Thread) -> PyResult<()> {
    t.import_from("sys", "monitoring")?.call_method(function, args, t).map(drop)
}

fn identity_of(builtin: &Builtin) -> Function {
    std::ptr::from_ref(builtin.definition).addr()
}

/// As in "<built-in method builtins.len>" or "<method 'append' of 'list' objects>".
fn describe(builtin: &Ref<Builtin>, t: &mut Thread) -> PyResult<Value> {
    let descriptor = match &builtin.receiver {
        Some(receiver) => receiver
            .class()
            .lookup(Str::intern(builtin.name()), t)
            .filter(|found| found.downcast::<Builtin>().is_some()),
        None => (!builtin.as_value().is_exactly::<Builtin>()).then(|| builtin.to_value()),
    };
    if let Some(descriptor) = descriptor {
        return descriptor.repr(t).map(Value::from);
    }
    let module = builtin.as_value().get_attr(name!("__module__"), t)?;
    let prefix = module.downcast::<Str>().map(|module| format!("{module}.")).unwrap_or_default();
    Ok(format!("<built-in method {prefix}{}>", builtin.name()).into())
}

impl Profiler {
    /// The seconds in one tick of a program's timer, if that gives ticks.
    fn external_unit(&self) -> Option<f64> {
        Some(f64::from_bits(self.time_unit.load(Relaxed))).filter(|unit| *unit > 0.0 && !self.timer.is_empty())
    }

    /// In ticks, which are nanoseconds unless there is an external unit.
    #[inline]
    fn now(&self, t: &mut Thread) -> PyResult<i64> {
        let Some(timer) = self.timer.get() else { return Clocks::perf_counter_ns(t) };
        let was_in_timer = std::mem::replace(&mut t.local::<InTimer>().0, true);
        let reading = timer.call0(t);
        t.local::<InTimer>().0 = was_in_timer;
        let ticks = reading.and_then(|reading| match self.external_unit() {
            Some(_) => reading.convert(t),
            None => Ok((reading.to_f64(t)? * 1e9).floor() as i64),
        });
        match ticks {
            Err(raised) if raised.is::<Exception>() => {
                let message = "Exception ignored while calling _lsprof timer".to_owned();
                report_unraisable(Unraisable { raised, message, object: Some(timer) }, t);
                Ok(0)
            }
            ticks => ticks,
        }
    }

    #[inline]
    fn enter(
        &self,
        function: Function,
        label: impl FnOnce(&mut Thread) -> PyResult<Value>,
        t: &mut Thread,
    ) -> PyResult<()> {
        let (thread, now) = (t.attachment.state().id(), self.now(t)?);
        let mut tallies = self.tallies.lock(t);
        // Another thread may have disabled the profiler since this event began, and the call would then never end.
        if !self.is_enabled.load(Relaxed) {
            return Ok(());
        }
        let entered = tallies.enter(thread, function, self.counts_callers.load(Relaxed), now);
        drop(tallies);
        let recorded = match entered {
            Ok(false) => return Ok(()),
            entered => entered.and_then(|_| self.labels.insert(function, label(t)?, t)),
        };
        // An exception here would prevent the call itself, which may be that of `disable`.
        if recorded.catch::<MemoryError>()?.is_none() {
            self.has_gaps.store(true, Relaxed);
        }
        Ok(())
    }

    #[inline]
    fn leave(&self, function: Function, t: &mut Thread) -> PyResult<()> {
        let (thread, now) = (t.attachment.state().id(), self.now(t)?);
        self.tallies.lock(t).leave(thread, function, now);
        Ok(())
    }

    /// The native function or method that a call is of, if such calls are counted.
    #[inline]
    fn counted_builtin<'a>(&self, callable: &'a Value, receiver: &Value, t: &Thread) -> Option<&'a Ref<Builtin>> {
        let builtin = callable.downcast::<Builtin>().filter(|_| self.counts_builtins.load(Relaxed))?;
        let is_method = builtin.kind() == Kind::Method && !receiver.is(&t.state::<Tools>().missing);
        (is_method || callable.is_exactly::<Builtin>()).then_some(builtin)
    }

    /// Records an event as its callback would, unless that takes the program's timer, memory or a new label.
    fn try_record(this: &Value, event: Event, code: &Ref<Code>, details: &[Value], t: &mut Thread) -> bool {
        let Some(this) = this.downcast::<Profiler>() else { return false };
        let function = match (event, details) {
            (Event::Call | Event::NativeReturn | Event::NativeRaise, [callable, receiver]) => {
                let Some(builtin) = this.counted_builtin(callable, receiver, t) else { return true };
                identity_of(builtin)
            }
            _ => code.as_value().id(),
        };
        // The checker has a clock of its own. `enable` has passed the gate for this one.
        let is_real_time = this.timer.is_empty() && !t.has_observer();
        let Some(Ok(now)) = is_real_time.then(|| time::now(CLOCK_MONOTONIC)) else { return false };
        let thread = t.attachment.state().id();
        let mut tallies = this.tallies.lock(t);
        if matches!(event, Event::Start | Event::Resume | Event::Throw | Event::Call) {
            return this.is_enabled.load(Relaxed)
                && tallies.try_enter(thread, function, this.counts_callers.load(Relaxed), now);
        }
        tallies.leave(thread, function, now);
        true
    }

    fn listen(this: &Value, t: &mut Thread) -> PyResult<()> {
        let mut native_events = 0;
        for (event, method) in CALLBACKS {
            let callback = this.get_attr(Str::intern(method), t)?;
            // A subclass may have a callback of its own.
            let is_native = callback.exact::<Builtin>().is_some_and(|builtin| {
                builtin.name() == method && builtin.receiver.as_ref().is_some_and(|receiver| receiver.is(this))
            });
            native_events |= if is_native { event.bit() } else { 0 };
            monitoring(name!("register_callback"), &[TOOL.into(), event.bit().into(), callback], t)?;
        }
        let tools = t.state::<Tools>();
        if native_events & Event::Call.bit() != 0 {
            tools.ignore_python_calls(TOOL.into());
        }
        if this.downcast::<Profiler>().is_some_and(|this| this.timer.is_empty()) {
            tools.set_shortcut(
                TOOL.into(),
                Shortcut { tool: this.clone(), notify: Profiler::try_record },
                native_events,
                t,
            );
        }
        let events: u32 = CALLBACKS.iter().map(|(event, _)| event.bit()).sum();
        monitoring(name!("set_events"), &[TOOL.into(), events.into()], t)
    }

    /// Stops the events and gives up the tool's identifier. It cannot be interrupted halfway.
    fn stop_listening(t: &mut Thread) {
        let tools = t.state::<Tools>();
        tools.clear(TOOL.into(), t);
        tools.name(TOOL.into()).take(t);
    }

    /// The fields that both kinds of entry have. `None` if another thread has just added or cleared the function.
    fn fields(&self, function: Function, tally: &Tally, t: &mut Thread) -> PyResult<Option<[Value; 5]>> {
        t.poll()?;
        let seconds =
            |ticks: i64| Value::from(self.external_unit().map_or(ticks as f64 / 1e9, |unit| ticks as f64 * unit));
        Ok(self.labels.get(&function.into(), t)?.map(|label| {
            [
                label,
                tally.calls.into(),
                tally.recursive_calls.into(),
                seconds(tally.total_time),
                seconds(tally.own_time),
            ]
        }))
    }
}

#[methods]
impl Profiler {
    /// (timer=None, timeunit=0.0, subcalls=True, builtins=True)
    fn __new__(class: &Ref<Type>, _args: Args<'_>) -> PyResult<Ref<Self>> {
        let profiler = Profiler {
            timer: Slot::empty(),
            time_unit: 0.into(),
            counts_callers: true.into(),
            counts_builtins: true.into(),
            is_enabled: false.into(),
            has_gaps: false.into(),
            labels: Dict::new(),
            tallies: Locked::default(),
        };
        Ref::with_class(class, profiler)
    }

    fn __init__(
        &self,
        #[named] timer: Nullable<Value>,
        #[default(0.0)] timeunit: f64,
        #[default(true)] subcalls: bool,
        #[default(true)] builtins: bool,
        t: &mut Thread,
    ) {
        self.timer.replace(timer.0, t);
        self.time_unit.store(timeunit.to_bits(), Relaxed);
        self.counts_callers.store(subcalls, Relaxed);
        self.counts_builtins.store(builtins, Relaxed);
    }

    /// Start recording. `subcalls` also tallies calls by their caller, and `builtins` includes native functions.
    fn enable(
        this: &Ref<Self>,
        #[named] subcalls: Option<bool>,
        builtins: Option<bool>,
        t: &mut Thread,
    ) -> PyResult<()> {
        if this.timer.is_empty() {
            t.gate(Capability::Clocks)?;
        }
        let claimed = monitoring(name!("use_tool_id"), &[TOOL.into(), "cProfile".into()], t).catch::<ValueError>()?;
        claimed.ok_or_else(|| value_error("Another profiling tool is already active"))?;
        subcalls.inspect(|subcalls| this.counts_callers.store(*subcalls, Relaxed));
        builtins.inspect(|builtins| this.counts_builtins.store(*builtins, Relaxed));
        Profiler::listen(this.as_value(), t).inspect_err(|_| Profiler::stop_listening(t))?;
        this.is_enabled.store(true, Relaxed);
        Ok(())
    }

    /// Stop recording. The calls in progress count as if they had ended now.
    fn disable(&self, t: &mut Thread) -> PyResult<()> {
        check_outside_timer("disable", t)?;
        if self.is_enabled.swap(false, Relaxed) {
            Profiler::stop_listening(t);
        }
        if self.tallies.lock(t).has_calls_in_progress() {
            let now = self.now(t)?;
            self.tallies.lock(t).leave_all(now);
        }
        Ok(())
    }

    /// Forget all that has been recorded.
    fn clear(&self, t: &mut Thread) -> PyResult<()> {
        check_outside_timer("clear", t)?;
        // The labels go first, so that a function which another thread enters in between is labelled again later.
        self.labels.clear(t)?;
        *self.tallies.lock(t) = Tallies::default();
        self.has_gaps.store(false, Relaxed);
        Ok(())
    }

    /// A `profiler_entry` for each function that has been called. Raises `MemoryError`, once, if calls are missing.
    fn getstats(&self, t: &mut Thread) -> PyResult<Vec<Value>> {
        if self.has_gaps.swap(false, Relaxed) {
            return Err(Raised::new::<MemoryError>("memory was exhausted while profiling"));
        }
        let (totals, mut entries) = (self.tallies.lock(t).totals()?, Vec::new());
        for (&(_, function), tally) in totals.range(..(Some(0), 0)) {
            let mut callees = Vec::new();
            for (&(_, callee), tally) in totals.range((Some(function), 0)..=(Some(function), Function::MAX)) {
                if let Some(fields) = self.fields(callee, tally, t)? {
                    memory::push(&mut callees, Subentry::create(fields)?.into())?;
                }
            }
            let callees = if callees.is_empty() { Value::NONE } else { List::new(callees)?.into() };
            if let Some(fields) = self.fields(function, tally, t)? {
                memory::push(&mut entries, Entry::create(fields.into_iter().chain([callees]))?.into())?;
            }
        }
        Ok(entries)
    }

    fn _pystart_callback(&self, code: &Value, _instruction_offset: &Value, t: &mut Thread) -> PyResult<()> {
        self.enter(code.id(), |_| Ok(code.clone()), t)
    }

    fn _pythrow_callback(
        &self,
        code: &Value,
        instruction_offset: &Value,
        _exception: &Value,
        t: &mut Thread,
    ) -> PyResult<()> {
        self._pystart_callback(code, instruction_offset, t)
    }

    fn _pyreturn_callback(
        &self,
        code: &Value,
        _instruction_offset: &Value,
        _retval: &Value,
        t: &mut Thread,
    ) -> PyResult<()> {
        self.leave(code.id(), t)
    }

    fn _ccall_callback(
        &self,
        _code: &Value,
        _instruction_offset: &Value,
        callable: &Value,
        self_arg: &Value,
        t: &mut Thread,
    ) -> PyResult<()> {
        let Some(builtin) = self.counted_builtin(callable, self_arg, t) else { return Ok(()) };
        self.enter(identity_of(builtin), |t| describe(builtin, t), t)
    }

    fn _creturn_callback(
        &self,
        _code: &Value,
        _instruction_offset: &Value,
        callable: &Value,
        self_arg: &Value,
        t: &mut Thread,
    ) -> PyResult<()> {
        let Some(builtin) = self.counted_builtin(callable, self_arg, t) else { return Ok(()) };
        self.leave(identity_of(builtin), t)
    }
}
