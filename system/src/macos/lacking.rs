//! The whole topics that macOS lacks.

/// Its extended attributes differ from Linux's, and CPython does not show them.
pub mod attributes {
    use std::ffi::CStr;

    use crate::files::Target;

    pub const IS_SUPPORTED: bool = false;

    lacking! {
        fn get(Target<'_>, &CStr) -> Vec<u8>;
        fn set(Target<'_>, &CStr, &[u8], u32) -> ();
        fn remove(Target<'_>, &CStr) -> ();
        fn list(Target<'_>) -> Vec<Vec<u8>>;
    }
}

pub mod capacity {
    use std::path::Path;

    use crate::memory::ceiling::Reading;

    /// `None`: macOS adds swap space as it needs it, so its memory has no fixed size.
    pub fn read(_root: &Path) -> Option<Reading> {
        None
    }
}

/// Checkpoints need seccomp and the page map, so the checker forks for every run.
pub mod checkpoint {
    use std::io;

    pub enum Checkpoint {}

    impl Checkpoint {
        pub fn take() -> io::Result<&'static Checkpoint> {
            Err(io::ErrorKind::Unsupported.into())
        }

        pub fn was_rewound(&self) -> bool {
            match *self {}
        }

        pub fn pin(&self) {
            match *self {}
        }
    }

    /// It returns, since no checkpoint has been taken.
    pub fn rewind() {}

    pub(crate) fn give_up_if_taken() {}
}

pub mod epoll {
    pub const IS_SUPPORTED: bool = false;
    pub const CLOSE_ON_EXEC: i32 = 0;
    pub const DEFAULT_EVENTS: u32 = 0;

    lacking! {
        fn create() -> i32;
        fn add(i32, i32, u32) -> ();
        fn modify(i32, i32, u32) -> ();
        fn delete(i32, i32) -> ();
        fn take(i32, usize) -> std::iter::Empty<(u64, u32)>;
    }
}

pub mod scheduling {
    pub const IS_SUPPORTED: bool = false;

    lacking! {
        fn policy(i32) -> i32;
        fn set_policy(i32, i32, i32) -> ();
        fn priority(i32) -> i32;
        fn set_priority(i32, i32) -> ();
        fn lowest_priority(i32) -> i32;
        fn highest_priority(i32) -> i32;
        fn time_slice(i32) -> f64;
        fn affinity(i32) -> Vec<usize>;
        fn set_affinity(i32, &[usize]) -> ();
    }
}

pub mod special {
    use std::ffi::CStr;
    use std::time::Duration;

    pub const IS_SUPPORTED: bool = false;
    pub const EFD_CLOEXEC: i32 = 0;
    pub const MFD_CLOEXEC: u32 = 0;

    pub struct End {
        pub file: i32,
        pub offset: Option<i64>,
    }

    lacking! {
        fn open_memory(&CStr, u32) -> i32;
        fn open_counter(u32, i32) -> i32;
        fn open_process(i32, u32) -> i32;
        fn open_timer(i32, i32) -> i32;
        fn swap_timer(i32, i32, Option<[Duration; 2]>) -> [Duration; 2];
        fn splice(&mut End, &mut End, usize, u32) -> usize;
        fn copy_range(&mut End, &mut End, usize) -> usize;
        fn leave_namespaces(i32) -> ();
        fn join_namespace(i32, i32) -> ();
    }
}
