//! The exceptions of the DB-API, and how SQLite's errors map to them.

use pyweft_objects::prelude::*;
use pyweft_sqlite::Error as Failure;
use pyweft_sqlite::constants::*;

use super::connection::Connection;

macro_rules! exception_classes {
    ($($(#[doc = $doc:literal])* $class:ident $getter:ident $name:literal: $base:path;)*) => {
        $(
            $(#[doc = $doc])*
            #[class(module = "sqlite3", base = $base, subclassable)]
            pub struct $class;
        )*

        pub fn add_classes(module: &Module, t: &mut Thread) -> PyResult<()> {
            $(module.add_class::<$class>(t)?;)*
            Ok(())
        }

        #[methods(exception_classes)]
        impl Connection {
            $(
                #[getter]
                #[rename($name)]
                fn $getter(&self) -> Value {
                    $class::class().into()
                }
            )*
        }
    };
}

exception_classes! {
    /// A warning about a database.
    Warning warning "Warning": exceptions::Exception;
    /// The base of this module's errors.
    Error error "Error": exceptions::Exception;
    /// SQLite's interface was misused.
    InterfaceError interface_error "InterfaceError": Error;
    /// The base of the errors that come from the database.
    DatabaseError database_error "DatabaseError": Error;
    /// A value is out of range or too long.
    DataError data_error "DataError": DatabaseError;
    /// The database could not do what was asked.
    OperationalError operational_error "OperationalError": DatabaseError;
    /// A constraint would be broken.
    IntegrityError integrity_error "IntegrityError": DatabaseError;
    /// SQLite has met a fault of its own.
    InternalError internal_error "InternalError": DatabaseError;
    /// The program has used this module wrongly.
    ProgrammingError programming_error "ProgrammingError": DatabaseError;
    /// The feature is not available.
    NotSupportedError not_supported_error "NotSupportedError": DatabaseError;
}

pub fn misuse(message: impl AsRef<str>) -> Raised {
    Raised::new::<ProgrammingError>(message)
}

pub fn closed_database() -> Raised {
    misuse("Cannot operate on a closed database.")
}

pub fn closed_blob() -> Raised {
    misuse("Cannot operate on a closed blob.")
}

#[cold]
pub fn exception_for(failure: Failure, t: &mut Thread) -> Raised {
    match failure {
        Failure::Sqlite { code, message } => with_code(code, &message, t),
        Failure::Closed => closed_database(),
        Failure::ClosedBlob => closed_blob(),
        Failure::InCallback => misuse("Cannot use the database in this way from within a callback."),
        Failure::InBackup => Raised::new::<OperationalError>("database is in use by a backup"),
        Failure::TooDeep => recursion_error(": SQLite needs more stack than this thread has left"),
    }
}

pub fn with_code(code: i32, message: &str, t: &mut Thread) -> Raised {
    let raised = match code & 0xff {
        SQLITE_NOMEM => return memory_error(),
        SQLITE_INTERNAL | SQLITE_NOTFOUND => Raised::new::<InternalError>(message),
        SQLITE_ERROR | SQLITE_PERM | SQLITE_ABORT | SQLITE_BUSY | SQLITE_LOCKED | SQLITE_READONLY
        | SQLITE_INTERRUPT | SQLITE_IOERR | SQLITE_FULL | SQLITE_CANTOPEN | SQLITE_PROTOCOL | SQLITE_EMPTY
        | SQLITE_SCHEMA => Raised::new::<OperationalError>(message),
        SQLITE_TOOBIG => Raised::new::<DataError>(message),
        SQLITE_CONSTRAINT | SQLITE_MISMATCH => Raised::new::<IntegrityError>(message),
        SQLITE_MISUSE | SQLITE_RANGE => Raised::new::<InterfaceError>(message),
        _ => Raised::new::<DatabaseError>(message),
    };
    let name = RESULT_CODES.iter().find(|(_, known)| *known == code).map_or("unknown", |(name, _)| name);
    let described = (raised.as_value().set_attr(name!("sqlite_errorcode"), code, t))
        .and_then(|()| raised.as_value().set_attr(name!("sqlite_errorname"), name, t));
    described.err().unwrap_or(raised)
}
