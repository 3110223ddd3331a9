//! `_posixsubprocess`, through which `subprocess` starts programs.

use std::ffi::CString;

use pyweft_objects::prelude::*;
use pyweft_system::Errno;
use pyweft_system::descriptor::STDIN_FILENO;
use pyweft_system::spawn::Plan;

use crate::os::descriptors::Descriptors;
use crate::os::posix::{Descriptor, Environment, Id, c_string, process_call, raising};

pub fn init(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_functions(Subprocess::functions(), t)
}

fn c_strings(sequence: &Value, t: &mut Thread) -> PyResult<Vec<CString>> {
    sequence.to_vec(t)?.iter().map(|item| c_string(item, t)).collect()
}

fn kept_descriptors(numbers: &Tuple, t: &mut Thread) -> PyResult<Vec<i32>> {
    let number = |item: &Value| i32::try_from(item.as_i64()?).ok().filter(|number| *number >= 0);
    let numbers: Option<Vec<i32>> = numbers.items().iter().map(number).collect();
    let numbers = numbers.filter(|numbers| numbers.is_sorted_by(|a, b| a < b));
    let (numbers, descriptors) =
        (numbers.ok_or_else(|| value_error("bad value(s) in fds_to_keep"))?, Descriptors::of(t));
    let is_reachable = |number: &i32| *number == STDIN_FILENO || descriptors.resolve(*number) == *number;
    if numbers.iter().all(is_reachable) { Ok(numbers) } else { raising(Err(Errno::BADF), t) }
}

fn group_numbers(groups: &List, t: &mut Thread) -> PyResult<Vec<u32>> {
    let groups = groups.to_vec(t)?;
    let number = |group: &Value| group.convert::<Id>(t).map(|id| id.0).map_err(|_| value_error("invalid group id"));
    groups.iter().map(number).collect()
}

struct Subprocess;

#[functions("_posixsubprocess")]
impl Subprocess {
    /// Starts a program and gives its process's number. A child that fails writes why to `errpipe_write`.
    fn fork_exec(
        args: Nullable<&Value>,
        executable_list: &Value,
        close_fds: bool,
        pass_fds: &Tuple,
        cwd: Nullable<&Value>,
        env: Nullable<&Value>,
        p2cread: Descriptor,
        p2cwrite: i32,
        c2pread: i32,
        c2pwrite: Descriptor,
        errread: i32,
        errwrite: Descriptor,
        errpipe_read: i32,
        errpipe_write: Descriptor,
        restore_signals: bool,
        call_setsid: bool,
        pgid_to_set: i32,
        gid: Nullable<Id>,
        extra_groups: Nullable<&List>,
        uid: Nullable<Id>,
        #[default(-1)] child_umask: i32,
        preexec_fn: Nullable<&Value>,
        t: &mut Thread,
    ) -> PyResult<i32> {
        if preexec_fn.0.is_some() {
            return Err(runtime_error("preexec_fn is not supported: Python cannot run safely between fork and exec"));
        }
        if close_fds && errpipe_write.0 < 3 {
            return Err(value_error("errpipe_write must be >= 3"));
        }
        if crate::support::is_audited(t) {
            let facts = [executable_list.clone(), args.0.into(), env.0.into()];
            crate::support::audit("_posixsubprocess.fork_exec", &facts, t)?;
        }
        let input = match p2cread.0 {
            -1 => raising(Descriptors::of(t).input_for_child(), t)?.unwrap_or(-1),
            given => given,
        };
        let plan = Plan {
            kept: kept_descriptors(pass_fds, t)?,
            programs: c_strings(executable_list, t)?,
            arguments: args.0.map_or(Ok(Vec::new()), |args| c_strings(args, t))?,
            environment: match env.0 {
                Some(assignments) => c_strings(assignments, t)?,
                None => Environment::assignments(t),
            },
            directory: cwd.0.map(|directory| c_string(directory, t)).transpose()?,
            streams: [input, c2pwrite.0, errwrite.0],
            parent_ends: [p2cwrite, c2pread, errread, errpipe_read],
            report: errpipe_write.0,
            closes_others: close_fds,
            restores_signals: restore_signals,
            starts_session: call_setsid,
            process_group: (pgid_to_set >= 0).then_some(pgid_to_set),
            groups: extra_groups.0.map(|groups| group_numbers(groups, t)).transpose()?,
            group: gid.0.map(|id| id.0),
            user: uid.0.map(|id| id.0),
            umask: u32::try_from(child_umask).ok(),
        };
        process_call(t, || plan.start())
    }
}
