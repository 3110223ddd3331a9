//! Why a conversion failed, and where in the value.

use std::fmt::{self, Display};

use pyweft_objects::prelude::*;
use serde::de::{Expected, Unexpected};

use crate::Error;
use crate::error::Failure;

#[derive(Debug)]
pub(crate) enum Mismatch {
    /// The value does not fit the type. Each enclosing container prepends its step to `path`.
    Unfit {
        path: String,
        reason: String,
    },
    Raised(Raised),
}

impl Mismatch {
    pub fn new(reason: impl Display) -> Mismatch {
        Mismatch::Unfit { path: String::new(), reason: reason.to_string() }
    }

    fn after(mut self, step: String) -> Mismatch {
        if let Mismatch::Unfit { path, .. } = &mut self {
            path.insert_str(0, &step);
        }
        self
    }

    pub fn in_field(self, name: impl Display) -> Mismatch {
        self.after(format!(".{name}"))
    }

    pub fn in_item(self, key: impl Display) -> Mismatch {
        self.after(format!("[{key}]"))
    }
}

impl From<Raised> for Mismatch {
    fn from(raised: Raised) -> Mismatch {
        Mismatch::Raised(raised)
    }
}

impl From<Mismatch> for Failure {
    fn from(mismatch: Mismatch) -> Failure {
        match mismatch {
            Mismatch::Unfit { path, reason } => {
                Error::Conversion { path: path.strip_prefix('.').unwrap_or(&path).to_owned(), reason }.into()
            }
            Mismatch::Raised(raised) => raised.into(),
        }
    }
}

impl Display for Mismatch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Mismatch::Unfit { reason, .. } => formatter.write_str(reason),
            Mismatch::Raised(raised) => write!(formatter, "{raised:?}"),
        }
    }
}

impl std::error::Error for Mismatch {}

impl serde::ser::Error for Mismatch {
    fn custom<T: Display>(reason: T) -> Mismatch {
        Mismatch::new(reason)
    }
}

impl serde::de::Error for Mismatch {
    fn custom<T: Display>(reason: T) -> Mismatch {
        Mismatch::new(reason)
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Mismatch {
        let found = if found == Unexpected::Unit { Unexpected::Other("None") } else { found };
        Mismatch::new(format_args!("expected {expected}, found {found}"))
    }
}
