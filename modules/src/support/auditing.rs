//! Audit hooks.

use pyweft_objects::prelude::*;

/// A list, once there is a hook.
#[derive(Trace, Default)]
struct Hooks(Slot);

pub fn is_audited(t: &Thread) -> bool {
    !t.state::<Hooks>().0.is_empty()
}

/// `sys.audit(event, *args)`.
pub fn audit(event: &str, args: &[Value], t: &mut Thread) -> PyResult<()> {
    let Some(hooks) = t.state::<Hooks>().0.get_as::<List>() else { return Ok(()) };
    let args = [Str::new(event)?.into(), Tuple::from_slice(args)?.into()];
    hooks.to_vec(t)?.iter().try_for_each(|hook| hook.call(&args, t).map(drop))
}

pub struct Auditing;

#[functions("sys")]
impl Auditing {
    /// Tell every audit hook of an event.
    #[rename("audit")]
    fn announce(event: &str, #[rest] args: &[Value], t: &mut Thread) -> PyResult<()> {
        audit(event, args, t)
    }

    /// Have `hook(event, args)` called for every later event, unless an earlier hook objects.
    fn addaudithook(#[named] hook: Value, t: &mut Thread) -> PyResult<()> {
        if audit("sys.addaudithook", &[], t).catch::<exceptions::Exception>()?.is_none() {
            return Ok(());
        }
        t.state::<Hooks>().0.get_or_insert(List::empty(), t).convert::<&List>(t)?.push(hook, t)
    }
}
