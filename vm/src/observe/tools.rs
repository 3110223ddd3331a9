//! The settings of `sys.monitoring`: which tool wants which events, and where.

use std::borrow::Cow;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use foldhash::HashMap;
use parking_lot::Mutex;
use pyweft_objects::prelude::*;
use pyweft_runtime::Requests;

use super::Event;
use crate::Code;

pub const TOOL_COUNT: usize = 6;

/// A way to tell a native tool of an event without calling its callback.
#[derive(Trace)]
#[class(name = "monitoring_shortcut")]
pub struct Shortcut {
    pub tool: Value,
    /// Gets `tool`, and the event with its code and details. It either does all that the callback would, without running
    /// Python code, or does nothing and gives false.
    #[trace(skip, clone)]
    pub notify: fn(&Value, Event, &Ref<Code>, &[Value], &mut Thread) -> bool,
}

#[derive(Trace, Default)]
struct Tool {
    name: Slot,
    callbacks: [Slot; Event::ALL.len()],
    shortcut: Slot,
    /// The events whose present callbacks the shortcut stands for.
    shortcut_events: AtomicU32,
    events: AtomicU32,
    /// How many code objects it has events of their own for.
    #[trace(copy = refuse_local_events)]
    watched_codes: AtomicU32,
    /// Changes when it is cleared, which cancels its settings in every code object.
    generation: AtomicU32,
}

/// An interpreter's monitoring tools. A tool's number must be below [`TOOL_COUNT`].
#[derive(Trace)]
pub struct Tools {
    tools: [Tool; TOOL_COUNT],
    /// Changes when events are restarted, which turns every disabled place on again.
    epoch: AtomicU64,
    /// The events that any tool may want.
    wanted: AtomicU32,
    /// For each event, the tools that want it from all code, as bits.
    global_listeners: [AtomicU8; Event::ALL.len()],
    /// The tools whose `CALL` callback wants the calls of Python functions, as bits.
    python_call_listeners: AtomicU8,
    /// Held while events are changed.
    #[trace(skip, reset)]
    changing: Mutex<()>,
    /// The settings for code that this interpreter shares with others, by its address.
    #[trace(skip, reset)]
    shared_code_watchers: Mutex<HashMap<usize, Arc<CodeWatchers>>>,
    pub disable: Value,
    pub missing: Value,
}

impl Default for Tools {
    fn default() -> Self {
        Tools {
            tools: Default::default(),
            epoch: 0.into(),
            wanted: 0.into(),
            global_listeners: Default::default(),
            python_call_listeners: 0.into(),
            changing: Mutex::default(),
            shared_code_watchers: Mutex::default(),
            disable: Value::new(Object),
            missing: Value::new(Object),
        }
    }
}

/// The settings for one code object.
#[derive(Default)]
pub(crate) struct CodeWatchers {
    /// For each tool, its generation above its events.
    events: [AtomicU64; TOOL_COUNT],
    /// The epoch, and the tools that have disabled each event at each instruction during it.
    disabled: Mutex<(u64, ToolsByEventAt)>,
}

type ToolsByEventAt = HashMap<(u32, u8), u8>;

fn refuse_local_events(watched_codes: &AtomicU32, _: &Thread) -> Copied<AtomicU32> {
    Uncopyable::when(watched_codes.load(Relaxed) > 0, "a monitoring tool has local events").map(|()| 0.into())
}

impl Tools {
    #[inline]
    fn watchers<'a>(&self, code: &'a Code) -> Option<Cow<'a, Arc<CodeWatchers>>> {
        let of_shared = || self.shared_code_watchers.lock().get(&ptr::from_ref(code).addr()).cloned();
        if code.is_shared { of_shared().map(Cow::Owned) } else { code.watchers.get().map(Cow::Borrowed) }
    }

    fn ensure_watchers(&self, code: &Code) -> Arc<CodeWatchers> {
        let of_shared = || self.shared_code_watchers.lock().entry(ptr::from_ref(code).addr()).or_default().clone();
        if code.is_shared { of_shared() } else { code.watchers.get_or_init(Arc::default).clone() }
    }

    pub(super) fn wanted(&self) -> u32 {
        self.wanted.load(Relaxed)
    }

    pub fn name(&self, tool: usize) -> &Slot {
        &self.tools[tool].name
    }

    pub(super) fn callback(&self, tool: usize, event: Event) -> Option<Value> {
        self.tools[tool].callbacks[event as usize].get()
    }

    /// Gives back the callback that there was.
    pub fn set_callback(&self, tool: usize, event: Event, callback: Option<Value>, t: &Thread) -> Option<Value> {
        let replace = |event: Event, callback| self.tools[tool].callbacks[event as usize].replace(callback, t);
        self.tools[tool].shortcut_events.fetch_and(!event.bit(), Relaxed);
        match event {
            Event::Branch => {
                replace(Event::Branch, callback.clone());
                replace(Event::BranchRight, callback.clone());
                return replace(Event::BranchLeft, callback);
            }
            Event::Call => _ = self.python_call_listeners.fetch_or(1 << tool, Relaxed),
            Event::BranchLeft | Event::BranchRight => drop(replace(Event::Branch, None)),
            _ => {}
        }
        replace(event, callback)
    }

    /// Lets `shortcut` stand for the tool's present callbacks of these events.
    pub fn set_shortcut(&self, tool: usize, shortcut: Shortcut, events: u32, t: &Thread) {
        self.tools[tool].shortcut.set(Value::new(shortcut), t);
        self.tools[tool].shortcut_events.store(events, Relaxed);
    }

    /// Says whether just one tool wants the event, and its shortcut has dealt with it.
    #[inline(always)]
    pub(super) fn try_shortcut(event: Event, code: &Ref<Code>, details: &[Value], t: &mut Thread) -> bool {
        let tools = t.state::<Tools>();
        let listeners = tools.global_listeners[event.switch() as usize].load(Relaxed);
        if !listeners.is_power_of_two() || tools.watchers(code).is_some() {
            return false;
        }
        let tool = &tools.tools[listeners.trailing_zeros() as usize];
        tool.shortcut_events.load(Relaxed) & event.bit() != 0
            && tool.shortcut.get().is_some_and(|shortcut| {
                shortcut.exact::<Shortcut>().is_some_and(|it| (it.notify)(&it.tool, event, code, details, t))
            })
    }

    /// Says that the tool's present `CALL` callback does nothing when the callee is a Python function.
    pub fn ignore_python_calls(&self, tool: usize) {
        self.python_call_listeners.fetch_and(!(1 << tool), Relaxed);
    }

    #[inline]
    pub(super) fn wants_python_calls(&self) -> bool {
        self.python_call_listeners.load(Relaxed) != 0
    }

    /// The tool's events for all code, or those for one code object.
    pub fn events(&self, tool: usize, code: Option<&Code>) -> u32 {
        let Some(code) = code else { return self.tools[tool].events.load(Relaxed) };
        let word = self.watchers(code).map_or(0, |watchers| watchers.events[tool].load(Relaxed));
        if (word >> 32) as u32 == self.tools[tool].generation.load(Relaxed) { word as u32 } else { 0 }
    }

    pub fn set_events(&self, tool: usize, code: Option<&Code>, events: u32, t: &mut Thread) {
        self.change(t, || {
            let Tool { events: everywhere, watched_codes, generation, .. } = &self.tools[tool];
            let Some(code) = code else { return everywhere.store(events, Relaxed) };
            watched_codes.fetch_add(u32::from(events != 0), Relaxed);
            watched_codes.fetch_sub(u32::from(self.events(tool, Some(code)) != 0), Relaxed);
            let word = u64::from(generation.load(Relaxed)) << 32 | u64::from(events);
            self.ensure_watchers(code).events[tool].store(word, Relaxed);
        });
        // Asking for events anew asks for them in the places that had disabled them, too.
        if let Some(watchers) = code.and_then(|code| self.watchers(code)) {
            watchers
                .disabled
                .lock()
                .1
                .iter_mut()
                .filter(|((_, event), _)| events >> event & 1 == 0)
                .for_each(|(_, tools)| *tools &= !(1 << tool));
        }
    }

    /// Drops the tool's events and callbacks.
    pub fn clear(&self, tool: usize, t: &mut Thread) {
        self.ignore_python_calls(tool);
        let tool = &self.tools[tool];
        tool.shortcut_events.store(0, Relaxed);
        tool.callbacks.iter().chain([&tool.shortcut]).for_each(|callback| drop(callback.take(t)));
        self.change(t, || {
            tool.events.store(0, Relaxed);
            tool.watched_codes.store(0, Relaxed);
            tool.generation.fetch_add(1, Relaxed);
        });
    }

    pub fn restart(&self) {
        self.epoch.fetch_add(1, Relaxed);
    }

    fn change(&self, t: &mut Thread, change: impl FnOnce()) {
        let guard = self.changing.lock();
        change();
        let wants = |tool: &Tool| if tool.watched_codes.load(Relaxed) == 0 { tool.events.load(Relaxed) } else { !0 };
        let wanted = self.tools.iter().fold(0, |all, tool| all | wants(tool));
        self.wanted.store(wanted, Relaxed);
        for (event, listeners) in Event::ALL.iter().zip(&self.global_listeners) {
            listeners.store(self.wanting(*event, None), Relaxed);
        }
        if wanted == 0 {
            self.restart();
        }
        drop(guard);
        t.interpreter().threads().iter().for_each(|thread| thread.request(Requests::HOOKS));
        super::refresh(t);
    }

    /// One bit for each tool that has asked for `event` from all code, or from one code object.
    fn wanting(&self, event: Event, code: Option<&Code>) -> u8 {
        (0..TOOL_COUNT).fold(0, |all, tool| all | u8::from(self.events(tool, code) & event.bit() != 0) << tool)
    }

    /// One bit for each tool that wants `event` at this instruction.
    pub(super) fn listeners(&self, event: Event, code: &Code, position: u32) -> u8 {
        let event = event.switch();
        if self.wanted() & event.bit() == 0 {
            return 0;
        }
        let everywhere = self.global_listeners[event as usize].load(Relaxed);
        let Some(watchers) = self.watchers(code) else { return everywhere };
        let listeners = everywhere | self.wanting(event, Some(code));
        if listeners == 0 {
            return 0;
        }
        let (epoch, places) = &*watchers.disabled.lock();
        listeners & !places.get(&(position, event as u8)).filter(|_| *epoch == self.epoch.load(Relaxed)).unwrap_or(&0)
    }

    /// What a callback asks for by returning `DISABLE`.
    pub(super) fn disable_at(&self, tool: usize, event: Event, code: &Code, position: u32, t: &Thread) -> PyResult<()> {
        if !event.is_local() {
            self.set_callback(tool, event, None, t);
            return Err(value_error(format!("Cannot disable {} events. Callback removed.", event.name())));
        }
        let branches = [Event::BranchLeft, Event::BranchRight];
        let is_for_both = branches.contains(&event) && self.callback(tool, Event::Branch).is_some();
        let watchers = self.ensure_watchers(code);
        let (epoch, places) = &mut *watchers.disabled.lock();
        if std::mem::replace(epoch, self.epoch.load(Relaxed)) != *epoch {
            places.clear();
        }
        for event in if is_for_both { &branches[..] } else { std::slice::from_ref(&event) } {
            *places.entry((position, *event as u8)).or_default() |= 1 << tool;
        }
        Ok(())
    }
}
