//! `pwd` and `grp`: the databases of users and of groups.

use pyweft_objects::prelude::*;
use pyweft_objects::struct_sequence;
use pyweft_objects::text::fs_decode;
use pyweft_system::accounts::{self as system, Account, Key};

use crate::os::posix::{Id, c_string, file_call};

struct_sequence! {
    /// An entry in the database of users.
    pub struct User("pwd", "struct_passwd") { pw_name, pw_passwd, pw_uid, pw_gid, pw_gecos, pw_dir, pw_shell }
}

struct_sequence! {
    /// An entry in the database of groups.
    pub struct Group("grp", "struct_group") { gr_name, gr_passwd, gr_gid, gr_mem }
}

pub fn init_users(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_class::<User>(t)?;
    module.add_functions(User::functions(), t)
}

pub fn init_groups(module: &Ref<Module>, t: &mut Thread) -> PyResult<()> {
    module.add_class::<Group>(t)?;
    module.add_functions(Group::functions(), t)
}

/// The name, the password and the numbers, then the other texts.
fn fields(account: Account, t: &mut Thread) -> PyResult<Vec<Value>> {
    let mut fields =
        account.texts.iter().map(|text| fs_decode(text, t).map(Value::from)).collect::<PyResult<Vec<_>>>()?;
    fields.splice(2..2, account.numbers.into_iter().map(Value::from));
    Ok(fields)
}

fn users(key: Key, t: &mut Thread) -> PyResult<Vec<Value>> {
    let found = file_call(&[], t, || Ok(system::users(&key)))?;
    found.into_iter().map(|user| Ok(User::create(fields(user, t)?)?.into())).collect()
}

fn groups(key: Key, t: &mut Thread) -> PyResult<Vec<Value>> {
    let found = file_call(&[], t, || Ok(system::groups(&key)))?;
    let entry = |group| {
        let mut fields = fields(group, t)?;
        let members = List::new(fields.split_off(3))?;
        Ok(Group::create(fields.into_iter().chain([members.into()]))?.into())
    };
    found.into_iter().map(entry).collect()
}

/// `missing` starts the error's message, and `key` ends it.
fn only(mut found: Vec<Value>, missing: &str, key: &Value, t: &mut Thread) -> PyResult<Value> {
    found
        .pop()
        .map_or_else(|| Err(Raised::new::<exceptions::KeyError>(format!("{missing} not found: {}", key.repr(t)?))), Ok)
}

#[functions("pwd")]
impl User {
    /// The user with this number.
    fn getpwuid(uid: &Value, t: &mut Thread) -> PyResult<Value> {
        let number = uid.convert::<Id>(t).catch::<exceptions::OverflowError>()?;
        only(number.map_or(Ok(Vec::new()), |number| users(Key::Number(number.0), t))?, "getpwuid(): uid", uid, t)
    }

    /// The user with this name.
    fn getpwnam(name: &Ref<Str>, t: &mut Thread) -> PyResult<Value> {
        only(users(Key::Name(c_string(name.as_value(), t)?), t)?, "getpwnam(): name", name.as_value(), t)
    }

    /// All the users, in no order.
    fn getpwall(t: &mut Thread) -> PyResult<Vec<Value>> {
        users(Key::All, t)
    }
}

#[functions("grp")]
impl Group {
    /// The group with this number.
    fn getgrgid(#[named] id: Id, t: &mut Thread) -> PyResult<Value> {
        only(groups(Key::Number(id.0), t)?, "getgrgid(): gid", &id.0.into(), t)
    }

    /// The group with this name.
    fn getgrnam(#[named] name: &Ref<Str>, t: &mut Thread) -> PyResult<Value> {
        only(groups(Key::Name(c_string(name.as_value(), t)?), t)?, "getgrnam(): name", name.as_value(), t)
    }

    /// All the groups, in no order.
    fn getgrall(t: &mut Thread) -> PyResult<Vec<Value>> {
        groups(Key::All, t)
    }
}
