//! How running frames mask interrupts: by their code's mask table, or as one of the library methods named here.
//!
//! This is asked only while an interrupt is pending. Methods are listed one by one, never by module or class, so that
//! no user's job runs masked for good.

use pyweft_compiler::bytecode;
use pyweft_objects::prelude::*;
use pyweft_runtime::Mask::{self, Entry, Exit, Release};

use super::Frame;

const IMPORT: &str = "importlib._bootstrap";
/// What that module is called until `importlib` is imported.
const EARLY_IMPORT: &str = "_frozen_importlib";

/// The module that has a masked method of this name, and the mask.
#[rustfmt::skip]
fn library_mask(qualified_name: &str) -> Option<(&'static str, Mask)> {
    Some(match qualified_name {
        "Barrier.wait" | "Condition.wait" | "Condition.wait_for" | "Semaphore.acquire" | "Thread.start"
        | "_RLock.acquire" => ("threading", Entry),
        "Barrier.abort" | "Barrier.reset" => ("threading", Exit),
        "Barrier._break" | "Barrier._exit" | "BoundedSemaphore.release" | "Condition.__exit__"
        | "Condition._acquire_restore" | "Condition._is_owned" | "Condition._stop_waiting" | "Condition.notify"
        | "Condition.notify_all" | "Event.set" | "Semaphore.__exit__" | "Semaphore.release" | "Thread._bootstrap"
        | "_RLock.__exit__" | "_RLock._acquire_restore" | "_RLock.release" => ("threading", Release),

        "Queue.get" | "Queue.put" | "_PySimpleQueue.get" | "_PySimpleQueue.put" => ("queue", Entry),
        "Queue.shutdown" => ("queue", Exit),
        "LifoQueue._get" | "LifoQueue._put" | "LifoQueue._qsize" | "PriorityQueue._qsize" | "Queue._get" | "Queue._put"
        | "Queue._qsize" | "Queue.task_done" => ("queue", Release),

        "Future.add_done_callback" | "_AcquireFutures.__enter__" => ("concurrent.futures._base", Entry),
        "Future.cancel" | "Future.set_exception" | "Future.set_result" | "Future.set_running_or_notify_cancel" => {
            ("concurrent.futures._base", Exit)
        }
        "_AcquireFutures.__exit__" => ("concurrent.futures._base", Release),
        "ThreadPoolExecutor.submit" => ("concurrent.futures.thread", Entry),

        "AsyncExitStack.enter_async_context" | "AsyncExitStack.push_async_callback" | "AsyncExitStack.push_async_exit"
        | "_BaseExitStack.enter_context" => ("contextlib", Entry),
        "AsyncExitStack.aclose" | "ExitStack.close" | "_BaseExitStack.callback" | "_BaseExitStack.pop_all"
        | "_BaseExitStack.push" => ("contextlib", Exit),

        // A buffer above it must learn how many bytes went.
        "SocketIO.write" => ("socket", Entry),

        "Handler.acquire" => ("logging", Entry),
        "Handler.release" => ("logging", Release),

        "_ModuleLock.acquire" | "_lock_unlock_module" => (IMPORT, Entry),
        "_BlockingOnManager.__enter__" | "_BlockingOnManager.__exit__" | "_ImportLockContext.__exit__"
        | "_ModuleLock.release" | "_ModuleLockManager.__exit__" | "_get_module_lock"
        | "_get_module_lock.<locals>.cb" => (IMPORT, Release),
        _ => return None,
    })
}

impl Frame {
    /// The strongest mask among this many of the thread's innermost frames.
    pub fn mask(t: &Thread, frames: usize) -> Option<Mask> {
        Frame::top(t)?.stack().take(frames).filter_map(Frame::own_mask).max()
    }

    fn own_mask(&self) -> Option<Mask> {
        let code = self.code().bytecode();
        let by_table = code.mask_at(self.position()).map(|mask| match mask {
            bytecode::Mask::Entry => Entry,
            bytecode::Mask::Exit => Exit,
        });
        let by_name = library_mask(&code.qualified_name).filter(|(module, _)| self.belongs_to(module));
        by_table.max(by_name.map(|(_, mask)| mask))
    }

    fn belongs_to(&self, module: &str) -> bool {
        let name = self.function().globals.get_name(name!("__name__"));
        let name = name.as_ref().and_then(Value::downcast::<Str>).and_then(|name| name.as_text().to_str());
        name.is_some_and(|name| name == module || (module == IMPORT && name == EARLY_IMPORT))
    }
}
