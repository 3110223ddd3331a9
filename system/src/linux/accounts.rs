//! Walking the databases of users and of groups into the caller's own memory.

pub(crate) use libc::{getgrent_r as next_group, getpwent_r as next_user};
