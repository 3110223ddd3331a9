//! Starting programs, and becoming one.

use std::collections::HashSet;
use std::ffi::CString;

use pyweft_objects::prelude::*;
use pyweft_objects::thread::Capability;
use pyweft_system::descriptor::STDIN_FILENO;
use pyweft_system::files::{self, Kind, Target, WORKING_DIRECTORY, X_OK};
use pyweft_system::signal::{KeyboardIgnored, SIGCHLD, SIGKILL, SignalSet};
use pyweft_system::spawn::{DEFAULT_PATH, FileAction, SHELL, Spawn};
use pyweft_system::{Errno, Result, process};

use super::processes::A_CHILD;
use super::scheduling::priority_in;
use super::{Environment, FsPath, c_string, raising, system_call};
use crate::os::descriptors::Descriptors;
use crate::os::signal::{SignalNumbers, owns_signals};

const OPEN: i32 = 0;
const CLOSE: i32 = 1;
const DUPLICATE: i32 = 2;
pub(super) const ACTIONS: [(&str, i32); 3] =
    [("POSIX_SPAWN_OPEN", OPEN), ("POSIX_SPAWN_CLOSE", CLOSE), ("POSIX_SPAWN_DUP2", DUPLICATE)];

/// `place` is what errors call the argument.
fn argument_list(arguments: &Value, place: &str, t: &mut Thread) -> PyResult<Vec<CString>> {
    if !arguments.is_a::<List>() && !arguments.is_a::<Tuple>() {
        return Err(type_error(format!("{place} must be a tuple or list")));
    }
    let arguments = arguments.to_vec(t)?.iter().map(|argument| c_string(argument, t)).collect::<PyResult<Vec<_>>>()?;
    match arguments.first() {
        None => Err(value_error(format!("{place} must not be empty"))),
        Some(first) if first.is_empty() => Err(value_error(format!("{place} first element cannot be empty"))),
        Some(_) => Ok(arguments),
    }
}

fn execute(program: &FsPath, arguments: &[CString], environment: &[CString], t: &mut Thread) -> PyResult<()> {
    t.gate(Capability::Processes)?;
    let path = program.as_c_str();
    system_call(&[&program.object], t, || process::execute(path, arguments, environment))
}

fn file_action(action: &Value, t: &mut Thread) -> PyResult<FileAction> {
    let items = action.downcast::<Tuple>().and_then(|action| action.items().split_first());
    let (kind, rest) = items.ok_or_else(|| type_error("Each file_actions element must be a non-empty tuple"))?;
    Ok(match (kind.convert(t)?, rest) {
        (OPEN, [target, path, flags, mode]) => {
            t.gate(Capability::Files)?;
            let (target, path) = (target.convert(t)?, c_string(path, t)?);
            FileAction::Open { target, path, flags: flags.convert(t)?, mode: mode.convert(t)? }
        }
        (CLOSE, [file]) => FileAction::Close(file.convert(t)?),
        (DUPLICATE, [source, target]) => {
            FileAction::Duplicate { source: source.convert(t)?, target: target.convert(t)? }
        }
        (OPEN, _) => return Err(type_error("An open file_action tuple must have 5 elements")),
        (CLOSE, _) => return Err(type_error("A close file_action tuple must have 2 elements")),
        (DUPLICATE, _) => return Err(type_error("A dup2 file_action tuple must have 3 elements")),
        _ => return Err(type_error("Unknown file_actions identifier")),
    })
}

fn file_actions(actions: &Value, t: &mut Thread) -> PyResult<Vec<FileAction>> {
    let actions = actions.to_vec(t).catch::<exceptions::TypeError>()?;
    let actions = actions.ok_or_else(|| type_error("file_actions must be a sequence or None"))?;
    actions.iter().map(|action| file_action(action, t)).collect()
}

fn scheduler(pair: &Value, function: &str, t: &mut Thread) -> PyResult<(Option<i32>, i32)> {
    match pair.downcast::<Tuple>().map(|pair| pair.items()) {
        Some([policy, parameters]) => Ok((policy.convert::<Nullable<i32>>(t)?.0, priority_in(parameters, t)?)),
        Some(_) => Err(type_error(format!("{function}: scheduler tuple must have two elements"))),
        None => Err(type_error(format!("{function}: scheduler must be a tuple or None"))),
    }
}

/// The C library would search the process's `PATH`, which is not the interpreter's.
fn search(program: &CString, folders: &[u8]) -> Result<CString> {
    let mut failure = Errno::NOENT;
    for folder in folders.split(|byte| *byte == b':') {
        let folder = if folder.is_empty() { b"." } else { folder };
        let path = CString::new([folder, program.as_bytes()].join(&b'/')).unwrap_or_default();
        let name = files::Name { start: WORKING_DIRECTORY, path: &path };
        match files::status(Target::Named(name)) {
            Ok(status) if status.kind() == Kind::Regular && files::access(name, X_OK, true, true).is_ok() => {
                return Ok(path);
            }
            Ok(_) => failure = Errno::ACCESS,
            Err(_) => {}
        }
    }
    Err(failure)
}

/// Keeps the host's standard input, and its other descriptors, from the child.
fn confine(actions: &mut Vec<FileAction>, t: &mut Thread) -> PyResult<()> {
    let (descriptors, mut made) = (Descriptors::of(t), HashSet::from([STDIN_FILENO]));
    for action in actions.iter_mut() {
        if let FileAction::Duplicate { source, .. } = action
            && !made.contains(source)
        {
            *source = descriptors.resolve(*source);
        }
        if let FileAction::Duplicate { target, .. } | FileAction::Open { target, .. } = action {
            made.insert(*target);
        }
    }
    let input = raising(descriptors.input_for_child(), t)?;
    actions.splice(0..0, input.map(|source| FileAction::Duplicate { source, target: STDIN_FILENO }));
    Ok(())
}

fn start(mut spawn: Spawn, path: &Value, searches: bool, t: &mut Thread) -> PyResult<i32> {
    t.gate(Capability::Processes)?;
    confine(&mut spawn.actions, t)?;
    if searches && !spawn.program.is_empty() && !spawn.program.as_bytes().contains(&b'/') {
        let folders = Environment::get("PATH", t).unwrap_or_else(|| DEFAULT_PATH.into());
        spawn.program = system_call(&[path], t, || search(&spawn.program, &folders))?;
    }
    if !spawn.actions.iter().any(|action| matches!(action, FileAction::Open { .. })) {
        return system_call(&[path], t, || spawn.start());
    }
    // The child may block in opening a named pipe, and no signal wakes its parent until it has exec'd.
    spawn.mask.get_or_insert_with(SignalSet::blocked);
    t.run_aside(A_CHILD, move || spawn.start())?.map_err(|error| exceptions::os_error(error, &[path], t))
}

pub struct Spawning;

macro_rules! spawning {
    ($($(#[$doc:meta])* $name:ident, searches: $searches:literal;)* { $($others:tt)* }) => {
        #[functions("posix")]
        impl Spawning {
            $(
                $(#[$doc])*
                #[allow(clippy::too_many_arguments)]
                fn $name(
                    path: FsPath,
                    argv: &Value,
                    env: Nullable<&Value>,
                    #[keyword_only] file_actions: Nullable<&Value>,
                    setpgroup: Nullable<i32>,
                    #[default(false)] resetids: bool,
                    #[default(false)] setsid: bool,
                    #[shown("()")] setsigmask: Option<SignalNumbers>,
                    #[shown("()")] setsigdef: Option<SignalNumbers>,
                    scheduler: Nullable<&Value>,
                    t: &mut Thread,
                ) -> PyResult<i32> {
                    let function = stringify!($name);
                    let spawn = Spawn {
                        arguments: argument_list(argv, &format!("{function}: argv"), t)?,
                        environment: match env.0 {
                            Some(mapping) => Environment::assignments_in(mapping, function, t)?,
                            None => Environment::assignments(t),
                        },
                        actions: file_actions.0.map_or(Ok(Vec::new()), |actions| self::file_actions(actions, t))?,
                        scheduler: scheduler.0.map(|pair| self::scheduler(pair, function, t)).transpose()?,
                        program: path.encoded,
                        process_group: setpgroup.0,
                        resets_ids: resetids,
                        starts_session: setsid,
                        mask: setsigmask.map(|signals| signals.0),
                        default_signals: setsigdef.map(|signals| signals.0),
                    };
                    audit!(t, "os.posix_spawn", &path.object, argv, env.0);
                    start(spawn, &path.object, $searches, t)
                }
            )*
            $($others)*
        }
    };
}

spawning! {
    /// Starts a program, and gives its process's number.
    posix_spawn, searches: false;
    /// As `posix_spawn`, but looks for the program in the folders of `PATH`.
    posix_spawnp, searches: true;
    {
        /// Replaces this process with a program.
        fn execv(path: FsPath, argv: &Value, t: &mut Thread) -> PyResult<()> {
            audit!(t, "os.exec", &path.object, argv, ());
            execute(&path, &argument_list(argv, "execv() arg 2", t)?, &Environment::assignments(t), t)
        }

        /// As `execv`, with the variables in the mapping `env`.
        fn execve(#[named] path: FsPath, argv: &Value, env: &Value, t: &mut Thread) -> PyResult<()> {
            audit!(t, "os.exec", &path.object, argv, env);
            let arguments = argument_list(argv, "execve: argv", t)?;
            execute(&path, &arguments, &Environment::assignments_in(env, "execve", t)?, t)
        }

        /// Runs a command in the shell, and gives its wait status.
        fn system(#[named] command: &Value, t: &mut Thread) -> PyResult<i32> {
            audit!(t, "os.system", command);
            t.gate(Capability::Processes)?;
            run_in_shell(c_string(command, t)?, t)
        }
    }
}

/// C's `system`, but with the interpreter's environment and a wait that an interrupt can end.
fn run_in_shell(command: CString, t: &mut Thread) -> PyResult<i32> {
    const COULD_NOT_RUN: i32 = 127 << 8;
    // A host's handlers are not ours to change.
    let ignored = owns_signals(t).then(KeyboardIgnored::begin);
    // A handler that reaps children would take the shell's status.
    let blocked = SignalSet::of([SIGCHLD]).block();
    let mut shell = Spawn {
        program: SHELL.into(),
        arguments: vec![c"sh".into(), c"-c".into(), c"--".into(), command],
        environment: Environment::assignments(t),
        mask: Some(blocked.previous),
        default_signals: ignored.as_ref().map(KeyboardIgnored::restored_in_child),
        ..Spawn::default()
    };
    confine(&mut shell.actions, t)?;
    let Ok(child) = t.detached(|| shell.start()) else { return Ok(COULD_NOT_RUN) };
    let wait = || process::wait_for_child(child, 0).map(|(_, status, _)| status);
    // The program never learns the shell's number, so nobody else could end it or wait for it.
    let abandon = || while process::signal_process(child, SIGKILL).and_then(|_| wait()) == Err(Errno::INTR) {};
    Ok(t.blocking_call(A_CHILD, wait).inspect_err(|_| t.detached(abandon))?.unwrap_or(-1))
}
