//! `_checker`: the module through which the checker's own Python code, in `lib/`, reaches the run.

use std::rc::Rc;
use std::time::SystemTime;

use pyweft_checker::Ending;
use pyweft_modules::{interpreter::import, interpreter::lifecycle, interpreter::threads};
use pyweft_objects::prelude::*;

use crate::actor::{Actor, aside, unwind};
use crate::code::digest;

const SOURCES: [(&str, &str); 3] = [
    ("event_loop", include_str!("../lib/event_loop.py")),
    ("pytest", include_str!("../lib/pytest_suite.py")),
    ("unittest", include_str!("../lib/unittest_suite.py")),
];

pub(crate) fn install(t: &mut Thread) -> PyResult<()> {
    import::register_empty("_checker", t)?.add_functions(Functions::functions(), t)
}

/// Runs the tests that `sys.argv` names with this runner, `pytest` or `unittest`, and gives the runner's exit code.
///
/// The caller has added the functions that take the snapshot and search a test to `_checker`.
pub fn run_suite(runner: &str, t: &mut Thread) -> PyResult<i64> {
    actor(t)?.stage().suite.is_collecting = true;
    let main = Functions::load(runner, t)?.as_value().get_item(&"main".into(), t)?;
    main.call0(t)?.convert(t)
}

fn actor(t: &Thread) -> PyResult<Rc<Actor>> {
    Actor::of(t).ok_or_else(|| runtime_error("this thread is not being checked"))
}

struct Functions;

#[functions("_checker")]
impl Functions {
    /// Run one of the checker's own modules, and give its namespace.
    fn load(name: &str, t: &mut Thread) -> PyResult<Ref<Dict>> {
        let (_, source) =
            SOURCES.iter().find(|(known, _)| *known == name).ok_or_else(|| value_error("no such module"))?;
        let (namespace, file) = (Dict::new(), format!("<frozen _checker.{name}>"));
        namespace.set_str("__name__", "_checker", t)?;
        let code = t.builtin("compile")?.call(&[(*source).into(), file.as_str().into(), "exec".into()], t)?;
        lifecycle::execute(&code, &namespace, t).map(|()| namespace)
    }

    /// A number below `count`. The search tries each, and 0 first.
    fn pick(count: usize, t: &mut Thread) -> PyResult<usize> {
        let count =
            u16::try_from(count).map_err(|_| overflow_error("the checker cannot choose among so many tasks"))?;
        Actor::of(t).filter(|_| count > 1).map_or(Ok(0), |actor| actor.pick(count, t)).map(usize::from)
    }

    /// The seconds since 1970 on the real clock.
    fn real_time() -> f64 {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
    }

    /// What a schedule calls the test with this name.
    fn digest(name: &Ref<Str>) -> u64 {
        digest(name.as_bytes()).into()
    }

    /// Call `describe()` as if the thread were not being checked, or give `None` if nobody will read the runner's report.
    /// Either way the run takes the same steps.
    fn for_report(describe: &Value, t: &mut Thread) -> PyResult<Value> {
        let is_wanted = Actor::of(t).is_none_or(|actor| actor.is_in_prologue() || actor.stage().suite.wants_report);
        if is_wanted { aside(t, |t| describe.call0(t)) } else { Ok(Value::NONE) }
    }

    /// End the run of a test. `failure` says in a few words how it has failed, if it has.
    fn end_test(failure: Nullable<&str>, report: Nullable<&str>, t: &mut Thread) -> PyResult<()> {
        let actor = actor(t)?;
        actor.stage().suite.report = report.0.map(str::to_owned);
        if let Some(summary) = failure.0 {
            actor.end(Ending::Failed(summary.to_owned()), |_| String::new(), t);
        } else if !actor.stage().is_main_alone() {
            threads::wait_for_threads(t);
        }
        actor.exit(t);
        Err(unwind())
    }
}
