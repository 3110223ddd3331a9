//! Each thread's trace and profile hooks, and whether it is observed.

use pyweft_objects::prelude::*;
use pyweft_runtime::Requests;

use super::{Event, Tools};
use crate::Frame;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Trace)]
pub enum HookKind {
    Trace,
    Profile,
}

/// The event that a hook is being told of.
#[derive(Clone, Copy)]
pub(super) struct Pause {
    pub event: Event,
    /// The frame's address.
    pub frame: usize,
    pub next: Option<u32>,
    pub has_jumped: bool,
}

#[derive(Default)]
pub(super) struct Hooks {
    installed: [Option<Value>; 2],
    pub pause: Option<Pause>,
}

impl Hooks {
    pub fn get(&self, kind: HookKind) -> Option<Value> {
        self.installed[kind as usize].clone()
    }
}

/// Hooks that wait for the thread with the given id to install them.
#[derive(Trace, Default)]
struct Posted(Locked<Vec<(u64, HookKind, Option<Value>)>>);

fn update_flag(t: &mut Thread) {
    let hooks = t.lasting_local::<Hooks>();
    let by_hooks = match hooks.installed {
        [Some(_), _] => !0,
        [None, Some(_)] => !Event::DETAILS,
        [None, None] => 0,
    };
    let is_paused = hooks.pause.is_some();
    (t.frames.has_hooks, t.frames.wanted_events) = (by_hooks != 0, by_hooks | t.state::<Tools>().wanted());
    t.frames.is_observed = !is_paused && is_watched(t);
}

fn is_watched(t: &Thread) -> bool {
    t.frames.wanted_events != 0 || t.is_stepping()
}

/// Installs the hooks that were posted to this thread, and looks again at whether anything watches it.
pub fn refresh(t: &mut Thread) {
    let (id, posted) = (t.attachment.state().id(), t.state::<Posted>());
    let own: Vec<_> = posted.0.lock(t).extract_if(.., |(target, ..)| *target == id).collect();
    own.into_iter().for_each(|(_, kind, hook)| t.lasting_local::<Hooks>().installed[kind as usize] = hook);
    let was_observed = t.frames.is_observed;
    update_flag(t);
    if t.frames.is_observed && !was_observed {
        for frame in Frame::top(t).into_iter().flat_map(Frame::stack) {
            frame.previous.set(frame.position());
            frame.disturb();
        }
    }
}

pub fn hook(kind: HookKind, t: &mut Thread) -> Option<Value> {
    refresh(t);
    t.lasting_local::<Hooks>().get(kind)
}

pub fn set_hook(kind: HookKind, hook: Option<Value>, t: &mut Thread) {
    refresh(t);
    t.lasting_local::<Hooks>().installed[kind as usize] = hook;
    refresh(t);
}

/// Sets a hook of the thread with this id, or of every thread. Another thread installs it at its next poll.
/// Says whether there was such a thread.
pub fn post_hook(kind: HookKind, hook: Option<Value>, target: Option<u64>, t: &mut Thread) -> bool {
    let (posted, mut threads) = (t.state::<Posted>(), t.interpreter().threads());
    let mut waiting = posted.0.lock(t);
    waiting.retain(|(id, ..)| threads.iter().any(|thread| thread.id() == *id));
    threads.retain(|thread| target.is_none_or(|id| id == thread.id()));
    waiting.extend(threads.iter().map(|thread| (thread.id(), kind, hook.clone())));
    drop(waiting);
    threads.iter().for_each(|thread| thread.request(Requests::HOOKS));
    refresh(t);
    !threads.is_empty()
}

/// Runs a hook unobserved, and says whether it made the frame jump.
#[inline(always)]
pub(super) fn paused<R>(pause: Pause, t: &mut Thread, body: impl FnOnce(&mut Thread) -> R) -> (R, bool) {
    t.lasting_local::<Hooks>().pause = Some(pause);
    t.frames.is_observed = false;
    let result = body(t);
    let has_jumped = t.lasting_local::<Hooks>().pause.take().is_some_and(|pause| pause.has_jumped);
    // A hook that changed what is wanted has had `refresh` record that.
    t.frames.is_observed = is_watched(t);
    (result, has_jumped)
}

/// Runs `body` observed, even inside a hook.
pub fn call_tracing<R>(t: &mut Thread, body: impl FnOnce(&mut Thread) -> R) -> R {
    let pause = t.lasting_local::<Hooks>().pause.take();
    refresh(t);
    let result = body(t);
    t.lasting_local::<Hooks>().pause = pause;
    update_flag(t);
    result
}
