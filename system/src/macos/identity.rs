//! The saved user and group, which macOS does not show.

lacking! {
    fn set_three_users(u32, u32, u32) -> i32;
    fn set_three_groups(u32, u32, u32) -> i32;
    fn three_users() -> (u32, u32, u32);
    fn three_groups() -> (u32, u32, u32);
}
