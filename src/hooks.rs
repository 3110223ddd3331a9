//! Trace and profile hooks written in Rust, and the frames that they see.

use std::fmt;
use std::sync::Arc;

use pyweft_objects::prelude::*;
use serde::de::DeserializeOwned;

use crate::{Attached, Error, Exception};

/// An event that is reported to a [`Hook`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Event {
    /// A function begins, or a generator resumes.
    Call,
    /// A line is about to run. Only for trace hooks.
    Line,
    /// An instruction is about to run, in a frame that has `f_trace_opcodes` set.
    Instruction,
    /// An exception has reached the frame. Only for trace hooks.
    Exception,
    /// The frame returns, yields or unwinds.
    Return,
    /// The frame calls a built-in function. This and the next two are only for profile hooks.
    BuiltinCall,
    /// A built-in function has returned.
    BuiltinReturn,
    /// A built-in function has raised.
    BuiltinException,
}

type Closure = dyn Fn(Event, &mut Frame<'_>) -> Result<(), Exception> + Send + Sync;

/// A closure that watches Python code run, on the thread that runs it.
///
/// If the closure fails or panics, the hook is removed and the exception is raised in the watched frame.
#[derive(Clone)]
pub struct Hook(Arc<Closure>);

impl Hook {
    /// A hook that calls `closure`.
    pub fn new(closure: impl Fn(Event, &mut Frame<'_>) -> Result<(), Exception> + Send + Sync + 'static) -> Hook {
        Hook(Arc::new(closure))
    }
}

impl fmt::Debug for Hook {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Hook").finish_non_exhaustive()
    }
}

/// A hook of the host's.
#[derive(Trace)]
#[class(name = "host_hook", module = "pyweft", methods)]
struct HostHook {
    #[trace(skip, clone)]
    hook: Hook,
}

#[methods]
impl HostHook {
    fn __call__(this: &Ref<Self>, frame: Value, event: &str, _argument: &Value, t: &mut Thread) -> PyResult<Value> {
        let event = match event {
            "call" => Event::Call,
            "line" => Event::Line,
            "opcode" => Event::Instruction,
            "exception" => Event::Exception,
            "return" => Event::Return,
            "c_call" => Event::BuiltinCall,
            "c_return" => Event::BuiltinReturn,
            "c_exception" => Event::BuiltinException,
            _ => return Err(value_error(format!("there is no event '{event}'"))),
        };
        let frame = frame.convert::<Ref<pyweft_vm::FrameObject>>(t)?.into();
        Attached::lend(t, |thread| (this.hook.0)(event, &mut Frame { frame, thread }))?;
        Ok(this.into())
    }
}

#[derive(Clone, Copy)]
pub(crate) enum HookKind {
    Trace,
    Profile,
}

/// The hooks that were set for all threads, which new jobs get too.
#[derive(Default, Trace)]
struct StandingHooks([Slot; 2]);

fn callable(hook: Option<Hook>) -> Value {
    hook.map(|hook| Value::new(HostHook { hook })).into()
}

impl HookKind {
    fn install(self, hook: &Value, t: &mut Thread) -> PyResult<()> {
        t.import_from("sys", ["settrace", "setprofile"][self as usize])?.call1(hook, t).map(drop)
    }

    pub(crate) fn set_here(self, hook: Option<Hook>, t: &mut Thread) -> PyResult<()> {
        self.install(&callable(hook), t)
    }

    pub(crate) fn set_everywhere(self, hook: Option<Hook>, t: &mut Thread) -> PyResult<()> {
        let hook = callable(hook);
        t.state::<StandingHooks>().0[self as usize].replace(hook.clone().unless_none(), t);
        let setter = ["settrace_all_threads", "setprofile_all_threads"][self as usize];
        t.import_from("threading", setter)?.call1(&hook, t)?;
        self.install(&Value::NONE, t)
    }

    /// Gives a new thread the hooks that were set for all.
    pub(crate) fn inherit(t: &mut Thread) -> PyResult<()> {
        [HookKind::Trace, HookKind::Profile].into_iter().try_for_each(|kind| {
            t.state::<StandingHooks>().0[kind as usize].get().map_or(Ok(()), |hook| kind.install(&hook, t))
        })
    }
}

/// A running Python call, as a [`Hook`] sees it.
pub struct Frame<'t> {
    frame: Value,
    thread: Attached<'t>,
}

impl<'t> Frame<'t> {
    fn attribute(&mut self, path: &[Name]) -> Result<Value, Error> {
        let frame = self.frame.clone();
        self.thread.python(|t| path.iter().try_fold(frame, |object, name| object.get_attr(name, t)))
    }

    fn read<T: DeserializeOwned + Default>(&mut self, path: &[Name]) -> T {
        let value = self.attribute(path).ok();
        value.and_then(|value| self.thread.read(&value).ok()).unwrap_or_default()
    }

    /// Runs `source` with `eval` or `exec`, in the frame's globals and locals.
    fn interpret(&mut self, builtin: &'static str, source: &str) -> Result<Value, Error> {
        let (globals, locals) = (self.attribute(&[name!("f_globals")])?, self.attribute(&[name!("f_locals")])?);
        self.thread
            .python(|t| t.import_from("builtins", builtin)?.call(&[Str::new(source)?.into(), globals, locals], t))
    }

    /// The name of the frame's source.
    pub fn file(&mut self) -> String {
        self.read(&[name!("f_code"), name!("co_filename")])
    }

    /// The function's qualified name, or `<module>`.
    pub fn function(&mut self) -> String {
        self.read(&[name!("f_code"), name!("co_qualname")])
    }

    /// The line that is running, counted from 1, or 0 if there is none.
    pub fn line(&mut self) -> u32 {
        self.read(&[name!("f_lineno")])
    }

    /// The frame that called this one.
    pub fn caller(&mut self) -> Option<Frame<'_>> {
        let frame = self.attribute(&[name!("f_back")]).ok()?.unless_none()?;
        Some(Frame { frame, thread: Attached { thread: self.thread.thread } })
    }

    /// The name and the `repr` of each variable that is bound.
    pub fn locals(&mut self) -> Result<Vec<(String, String)>, Error> {
        let locals = self.attribute(&[name!("f_locals")])?;
        self.thread.python(|t| {
            let names = locals.to_vec(t)?;
            names
                .iter()
                .map(|name| Ok((name.str(t)?.to_string(), locals.get_item(name, t)?.repr(t)?.to_string())))
                .collect()
        })
    }

    /// Evaluates an expression in the frame's globals and locals.
    pub fn eval<T: DeserializeOwned>(&mut self, expression: &str) -> Result<T, Error> {
        self.interpret("eval", expression).and_then(|value| self.thread.read(&value))
    }

    /// Runs statements in the frame's globals and locals. An assignment changes the frame's variable.
    pub fn run(&mut self, statements: &str) -> Result<(), Error> {
        self.interpret("exec", statements).map(drop)
    }

    /// At an [`Event::Line`], makes `line` the next to run. Fails where Python refuses to assign `f_lineno`.
    pub fn jump(&mut self, line: u32) -> Result<(), Error> {
        let frame = &self.frame;
        self.thread.python(|t| frame.set_attr(name!("f_lineno"), line, t))
    }

    /// The thread that runs the frame.
    pub fn thread(&mut self) -> &mut Attached<'t> {
        &mut self.thread
    }
}

impl fmt::Debug for Frame<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Frame").field("thread", &self.thread.id()).finish_non_exhaustive()
    }
}
