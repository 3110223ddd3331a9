//! What Python sees of generators and coroutines, and what async generators share with them.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use pyweft_objects::builtins::GenericAlias;
use pyweft_objects::prelude::*;

use super::control::check_thrown;
use super::{AsyncGenerator, Coroutine, Generator, Resumption, State};
use crate::{Code, Frame, FrameObject};

fn rename(slot: &Slot, attribute: &str, name: Option<Value>, t: &Thread) -> PyResult<()> {
    let name = name.filter(Value::is_a::<Str>);
    slot.set(name.ok_or_else(|| type_error(format!("{attribute} must be set to a string object")))?, t);
    Ok(())
}

/// Makes the table `attributes`, with the names that the class has for them.
macro_rules! attributes {
    ($($class:ident: $code:ident, $frame:ident, $suspended:ident, $delegate:ident;)*) => {$(
        #[methods(attributes)]
        impl $class {
            #[getter]
            fn __name__(this: &Ref<Generator>) -> Ref<Str> {
                this.name()
            }

            #[setter]
            #[rename("set___name__")]
            fn set_name(this: &Ref<Generator>, name: Option<Value>, t: &mut Thread) -> PyResult<()> {
                rename(&this.name, "__name__", name, t)
            }

            #[getter]
            fn __qualname__(this: &Ref<Generator>) -> Ref<Str> {
                this.qualified_name()
            }

            #[setter]
            #[rename("set___qualname__")]
            fn set_qualified_name(this: &Ref<Generator>, name: Option<Value>, t: &mut Thread) -> PyResult<()> {
                rename(&this.qualified_name, "__qualname__", name, t)
            }

            #[getter]
            fn $code(this: &Ref<Generator>) -> Ref<Code> {
                this.code.clone()
            }

            #[getter]
            fn $frame(this: &Ref<Generator>, t: &mut Thread) -> Option<Ref<FrameObject>> {
                Generator::with_frame(this, t, |frame| frame.map(Frame::object))
            }

            #[getter]
            fn $suspended(this: &Ref<Generator>) -> bool {
                this.state() == State::Suspended
            }

            /// The iterator that it is suspended for, or `None`.
            #[getter]
            fn $delegate(this: &Ref<Generator>, t: &mut Thread) -> Option<Value> {
                Generator::delegate(this, t)
            }

            fn __repr__(this: &Ref<Generator>) -> String {
                let object = this.as_value();
                format!("<{} object {} at {:#x}>", object.type_name(), this.qualified_name(), object.id())
            }

            fn __del__(this: &Ref<Generator>, t: &mut Thread) {
                Generator::finalize(this, t);
            }

            #[class_method]
            fn __class_getitem__(class: &Ref<Type>, args: &Value, t: &mut Thread) -> PyResult<Value> {
                GenericAlias::of(class, args, t)
            }
        }
    )*};
}

attributes! {
    Generator: gi_code, gi_frame, gi_suspended, gi_yieldfrom;
    Coroutine: cr_code, cr_frame, cr_suspended, cr_await;
    AsyncGenerator: ag_code, ag_frame, ag_suspended, ag_await;
}

/// Makes the table `driving`, given how to find the generator in an instance.
macro_rules! driving {
    ($($class:ident: |$this:ident: &Ref<$payload:ident>| $generator:expr;)*) => {$(
        #[methods(driving)]
        impl $class {
            /// Resume with `value` as the result of the pending `yield`, and give what is yielded next.
            fn send($this: &Ref<$payload>, value: Value, t: &mut Thread) -> PyResult<Value> {
                Generator::resume($generator, Resumption::Send(value), t)?.or_stop()
            }

            /// Raise an exception at the pending `yield`, and give what is yielded next.
            fn throw($this: &Ref<$payload>, #[rest] args: &[Value], t: &mut Thread) -> PyResult<Value> {
                check_thrown("throw", args, t)?;
                Generator::throw_in($generator, args, true, t)?.or_stop()
            }

            /// Raise `GeneratorExit` at the pending `yield`, and give what is then returned.
            fn close($this: &Ref<$payload>, t: &mut Thread) -> PyResult<Value> {
                Generator::shut($generator, t)
            }
        }
    )*};
}

driving! {
    Generator: |this: &Ref<Generator>| this;
    Coroutine: |this: &Ref<Generator>| this;
    CoroutineIterator: |this: &Ref<CoroutineIterator>| &this.coroutine;
}

#[methods]
impl Generator {
    fn __iter__(this: &Value) -> &Value {
        this
    }

    fn __next__(this: &Ref<Self>, t: &mut Thread) -> PyResult<Option<Value>> {
        Generator::advance(this, t)
    }

    #[getter]
    fn gi_running(&self) -> bool {
        self.state() == State::Running
    }
}

#[methods]
impl Coroutine {
    fn __await__(this: &Ref<Generator>) -> Ref<CoroutineIterator> {
        Ref::new(CoroutineIterator { coroutine: this.clone() })
    }

    #[getter]
    fn cr_running(this: &Ref<Generator>) -> bool {
        this.state() == State::Running
    }

    /// The file, line and function of each call that led to its making, if origins were being tracked.
    #[getter]
    fn cr_origin(this: &Ref<Generator>) -> Value {
        this.origin_or_finalizer.get_or_none()
    }
}

/// How many callers each coroutine that a thread makes records.
#[derive(Default)]
pub struct OriginDepth(usize);

/// Whether any thread has ever asked for origins. Until then, making a coroutine need not look.
static ARE_ORIGINS_WANTED: AtomicBool = AtomicBool::new(false);

impl OriginDepth {
    pub fn get(t: &mut Thread) -> usize {
        t.local::<OriginDepth>().0
    }

    pub fn set(depth: usize, t: &mut Thread) {
        ARE_ORIGINS_WANTED.fetch_or(depth > 0, Relaxed);
        *t.local() = OriginDepth(depth);
    }
}

impl Coroutine {
    /// `cr_origin` for a coroutine made now.
    #[inline(always)]
    pub(super) fn origin(t: &Thread) -> PyResult<Option<Value>> {
        if ARE_ORIGINS_WANTED.load(Relaxed) { Coroutine::callers(t) } else { Ok(None) }
    }

    #[cold]
    fn callers(t: &Thread) -> PyResult<Option<Value>> {
        let Some(&OriginDepth(depth @ 1..)) = t.existing_local() else { return Ok(None) };
        let callers = Frame::top(t).into_iter().flat_map(Frame::stack).take(depth);
        let places: Vec<Value> =
            callers.map(|frame| (&frame.code().filename, frame.line(), frame.code().name()).into()).collect();
        Ok(Some(Tuple::new(places)?.into()))
    }
}

/// A coroutine as an iterator.
#[derive(Trace)]
#[class(name = "coroutine_wrapper", methods = [methods, driving])]
pub struct CoroutineIterator {
    coroutine: Ref<Generator>,
}

#[methods]
impl CoroutineIterator {
    fn __iter__(this: &Value) -> &Value {
        this
    }

    fn __next__(&self, t: &mut Thread) -> PyResult<Option<Value>> {
        Generator::__next__(&self.coroutine, t)
    }
}
