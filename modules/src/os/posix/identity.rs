//! Who this process is: its number, user, groups, session and priority.

use pyweft_objects::prelude::*;
use pyweft_system::identity as system;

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

fn change<R>(t: &mut Thread, call: impl FnMut() -> pyweft_system::Result<R> + Send) -> PyResult<()> {
    process_call(t, call).map(drop)
}

pub struct Identity;

#[functions("posix")]
impl Identity {
    /// The number of this process.
    fn getpid(t: &mut Thread) -> u32 {
        t.state::<KeptProcessId>().get()
    }

    /// The number of this process's parent.
    fn getppid() -> i32 {
        system::parent()
    }

    /// The real user.
    fn getuid() -> u32 {
        system::user()
    }

    /// The effective user.
    fn geteuid() -> u32 {
        system::effective_user()
    }

    /// The real group.
    fn getgid() -> u32 {
        system::group()
    }

    /// The effective group.
    fn getegid() -> u32 {
        system::effective_group()
    }

    /// The name of the user who logged in on this process's terminal.
    fn getlogin(t: &mut Thread) -> PyResult<Ref<Str>> {
        pyweft_objects::text::fs_decode(&process_call(t, system::login_name)?, t)
    }

    /// The supplementary groups.
    fn getgroups(t: &mut Thread) -> PyResult<Vec<Value>> {
        Ok(process_call(t, system::groups)?.into_iter().map(Value::from).collect())
    }

    /// Sets the user.
    fn setuid(uid: Id, t: &mut Thread) -> PyResult<()> {
        change(t, || system::set_user(uid.0))
    }

    /// Sets the effective user.
    fn seteuid(euid: Id, t: &mut Thread) -> PyResult<()> {
        change(t, || system::set_effective_user(euid.0))
    }

    /// Sets the real and the effective user.
    fn setreuid(ruid: Id, euid: Id, t: &mut Thread) -> PyResult<()> {
        change(t, || system::set_two_users(ruid.0, euid.0))
    }

    /// Sets the group.
    fn setgid(gid: Id, t: &mut Thread) -> PyResult<()> {
        change(t, || system::set_group(gid.0))
    }

    /// Sets the effective group.
    fn setegid(egid: Id, t: &mut Thread) -> PyResult<()> {
        change(t, || system::set_effective_group(egid.0))
    }

    /// Sets the real and the effective group.
    fn setregid(rgid: Id, egid: Id, t: &mut Thread) -> PyResult<()> {
        change(t, || system::set_two_groups(rgid.0, egid.0))
    }

    /// The real, the effective and the saved user.
    fn getresuid(t: &mut Thread) -> PyResult<(u32, u32, u32)> {
        process_call(t, system::three_users)
    }

    /// The real, the effective and the saved group.
    fn getresgid(t: &mut Thread) -> PyResult<(u32, u32, u32)> {
        process_call(t, system::three_groups)
    }

    /// Sets the real, the effective and the saved user.
    fn setresuid(ruid: Id, euid: Id, suid: Id, t: &mut Thread) -> PyResult<()> {
        change(t, || system::set_three_users(ruid.0, euid.0, suid.0))
    }

    /// Sets the real, the effective and the saved group.
    fn setresgid(rgid: Id, egid: Id, sgid: Id, t: &mut Thread) -> PyResult<()> {
        change(t, || system::set_three_groups(rgid.0, egid.0, sgid.0))
    }

    /// Sets the supplementary groups.
    fn setgroups(groups: &Value, t: &mut Thread) -> PyResult<()> {
        let groups = groups.to_vec(t)?.iter().map(|it| Ok(it.convert::<Id>(t)?.0)).collect::<PyResult<Vec<_>>>()?;
        change(t, || system::set_groups(&groups))
    }

    /// The groups that a user belongs to, and `gid`.
    fn getgrouplist(user: FsPath, gid: Id, t: &mut Thread) -> PyResult<Vec<Value>> {
        let user = user.as_c_str();
        Ok(process_call(t, || system::groups_of(user, gid.0))?.into_iter().map(Value::from).collect())
    }

    /// Makes those the supplementary groups.
    fn initgroups(username: FsPath, gid: Id, t: &mut Thread) -> PyResult<()> {
        let user = username.as_c_str();
        change(t, || system::set_groups(&system::groups_of(user, gid.0)?))
    }

    /// The group of this process.
    fn getpgrp(t: &mut Thread) -> PyResult<i32> {
        super::raising(system::process_group(0), t)
    }

    /// The group of a process.
    fn getpgid(#[named] pid: i32, t: &mut Thread) -> PyResult<i32> {
        process_call(t, || system::process_group(pid))
    }

    /// Makes this process the leader of a new group.
    fn setpgrp(t: &mut Thread) -> PyResult<()> {
        Identity::setpgid(0, 0, t)
    }

    /// Moves a process to a group.
    fn setpgid(pid: i32, pgrp: i32, t: &mut Thread) -> PyResult<()> {
        change(t, || system::set_process_group(pid, pgrp))
    }

    /// The session of a process.
    fn getsid(pid: i32, t: &mut Thread) -> PyResult<i32> {
        process_call(t, || system::session(pid))
    }

    /// Makes this process the leader of a new session.
    fn setsid(t: &mut Thread) -> PyResult<()> {
        change(t, system::start_session)
    }

    /// The niceness of a process, a group or a user.
    fn getpriority(#[named] which: i32, who: i32, t: &mut Thread) -> PyResult<i32> {
        process_call(t, || system::niceness(which, who))
    }

    /// Sets the niceness of a process, a group or a user.
    fn setpriority(#[named] which: i32, who: i32, priority: i32, t: &mut Thread) -> PyResult<()> {
        change(t, || system::set_niceness(which, who, priority))
    }

    /// Adds to the niceness, and gives the result.
    fn nice(increment: i32, t: &mut Thread) -> PyResult<i32> {
        process_call(t, || system::add_niceness(increment))
    }
}

/// Set where the checker forks in the middle of a program, which must not notice.
#[derive(Default, Trace)]
pub struct KeptProcessId(#[trace(skip, clone)] pub std::sync::OnceLock<u32>);

impl KeptProcessId {
    pub fn get(&self) -> u32 {
        self.0.get().copied().unwrap_or_else(std::process::id)
    }
}
