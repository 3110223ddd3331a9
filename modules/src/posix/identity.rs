//! Who this process is: its number, user, groups, session and priority.

use pyweft_objects::prelude::*;
use pyweft_system::posix::{self as system, check, check_errno};
use rustix::process::{self, Pid};

use super::{FsPath, process_call};

/// A parameter that takes the number of a user or a group, or -1 for none.
#[derive(Clone, Copy)]
pub struct Id(pub u32);

impl FromArg<'_> for Id {
    fn from_arg(value: &Value, site: Site, t: &mut Thread) -> PyResult<Id> {
        let kind = if site.names().is_some_and(|(_, parameter)| parameter.ends_with("gid")) { "gid" } else { "uid" };
        if !value.has_special(name!("__index__"), t) {
            return Err(type_error(format!("{kind} should be integer, not {}", value.class().name())));
        }
        match value.to_clamped_isize(t)? as i64 {
            ..-1 => Err(overflow_error(format!("{kind} is less than minimum"))),
            0xffff_ffff.. => Err(overflow_error(format!("{kind} is greater than maximum"))),
            number => Ok(Id(number as u32)),
        }
    }
}

fn change(t: &mut Thread, call: impl Fn() -> i32 + Sync) -> PyResult<()> {
    process_call(t, || check(call()).map(drop))
}

fn three_ids(t: &mut Thread, call: extern "C" fn(&mut u32, &mut u32, &mut u32) -> i32) -> PyResult<(u32, u32, u32)> {
    let mut ids = (0, 0, 0);
    process_call(t, || check(call(&mut ids.0, &mut ids.1, &mut ids.2))).map(|_| ids)
}

pub struct Identity;

#[functions("posix")]
impl Identity {
    /// The number of this process.
    fn getpid() -> u32 {
        std::process::id()
    }

    /// The number of this process's parent.
    fn getppid() -> i32 {
        Pid::as_raw(process::getppid())
    }

    /// The real user.
    fn getuid() -> u32 {
        process::getuid().as_raw()
    }

    /// The effective user.
    fn geteuid() -> u32 {
        process::geteuid().as_raw()
    }

    /// The real group.
    fn getgid() -> u32 {
        process::getgid().as_raw()
    }

    /// The effective group.
    fn getegid() -> u32 {
        process::getegid().as_raw()
    }

    /// The name of the user who logged in on this process's terminal.
    fn getlogin(t: &mut Thread) -> PyResult<Ref<Str>> {
        pyweft_objects::text::fs_decode(&process_call(t, system::login_name)?, t)
    }

    /// The supplementary groups.
    fn getgroups(t: &mut Thread) -> PyResult<Vec<Value>> {
        Ok(process_call(t, process::getgroups)?.iter().map(|group| group.as_raw().into()).collect())
    }

    /// Sets the user.
    fn setuid(uid: Id, t: &mut Thread) -> PyResult<()> {
        change(t, || system::setuid(uid.0))
    }

    /// Sets the effective user.
    fn seteuid(euid: Id, t: &mut Thread) -> PyResult<()> {
        change(t, || system::seteuid(euid.0))
    }

    /// Sets the real and the effective user.
    fn setreuid(ruid: Id, euid: Id, t: &mut Thread) -> PyResult<()> {
        change(t, || system::setreuid(ruid.0, euid.0))
    }

    /// Sets the group.
    fn setgid(gid: Id, t: &mut Thread) -> PyResult<()> {
        change(t, || system::setgid(gid.0))
    }

    /// Sets the effective group.
    fn setegid(egid: Id, t: &mut Thread) -> PyResult<()> {
        change(t, || system::setegid(egid.0))
    }

    /// Sets the real and the effective group.
    fn setregid(rgid: Id, egid: Id, t: &mut Thread) -> PyResult<()> {
        change(t, || system::setregid(rgid.0, egid.0))
    }

    /// The real, the effective and the saved user.
    fn getresuid(t: &mut Thread) -> PyResult<(u32, u32, u32)> {
        three_ids(t, system::getresuid)
    }

    /// The real, the effective and the saved group.
    fn getresgid(t: &mut Thread) -> PyResult<(u32, u32, u32)> {
        three_ids(t, system::getresgid)
    }

    /// Sets the real, the effective and the saved user.
    fn setresuid(ruid: Id, euid: Id, suid: Id, t: &mut Thread) -> PyResult<()> {
        change(t, || system::setresuid(ruid.0, euid.0, suid.0))
    }

    /// Sets the real, the effective and the saved group.
    fn setresgid(rgid: Id, egid: Id, sgid: Id, t: &mut Thread) -> PyResult<()> {
        change(t, || system::setresgid(rgid.0, egid.0, sgid.0))
    }

    /// Sets the supplementary groups.
    fn setgroups(groups: &Value, t: &mut Thread) -> PyResult<()> {
        let groups = groups.to_vec(t)?.iter().map(|it| Ok(it.convert::<Id>(t)?.0)).collect::<PyResult<Vec<_>>>()?;
        change(t, || system::set_groups(&groups))
    }

    /// The groups that a user belongs to, and `gid`.
    fn getgrouplist(user: FsPath, gid: Id, t: &mut Thread) -> PyResult<Vec<Value>> {
        let user = user.as_c_str();
        Ok(process_call(t, || Ok(system::groups_of(user, gid.0)))?.into_iter().map(Value::from).collect())
    }

    /// Makes those the supplementary groups.
    fn initgroups(username: FsPath, gid: Id, t: &mut Thread) -> PyResult<()> {
        let user = username.as_c_str();
        change(t, || system::set_groups(&system::groups_of(user, gid.0)))
    }

    /// The group of this process.
    fn getpgrp() -> i32 {
        system::getpgid(0)
    }

    /// The group of a process.
    fn getpgid(#[named] pid: i32, t: &mut Thread) -> PyResult<i32> {
        process_call(t, || check(system::getpgid(pid)))
    }

    /// Makes this process the leader of a new group.
    fn setpgrp(t: &mut Thread) -> PyResult<()> {
        Identity::setpgid(0, 0, t)
    }

    /// Moves a process to a group.
    fn setpgid(pid: i32, pgrp: i32, t: &mut Thread) -> PyResult<()> {
        change(t, || system::setpgid(pid, pgrp))
    }

    /// The session of a process.
    fn getsid(pid: i32, t: &mut Thread) -> PyResult<i32> {
        process_call(t, || check(system::getsid(pid)))
    }

    /// Makes this process the leader of a new session.
    fn setsid(t: &mut Thread) -> PyResult<()> {
        process_call(t, process::setsid).map(drop)
    }

    /// The niceness of a process, a group or a user.
    fn getpriority(#[named] which: i32, who: i32, t: &mut Thread) -> PyResult<i32> {
        process_call(t, || check_errno(|| system::getpriority(which, who)))
    }

    /// Sets the niceness of a process, a group or a user.
    fn setpriority(#[named] which: i32, who: i32, priority: i32, t: &mut Thread) -> PyResult<()> {
        change(t, || system::setpriority(which, who, priority))
    }

    /// Adds to the niceness, and gives the result.
    fn nice(increment: i32, t: &mut Thread) -> PyResult<i32> {
        process_call(t, || process::nice(increment))
    }
}
