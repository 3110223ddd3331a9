//! The attributes of `_SSLContext`.

use pyweft_objects::prelude::*;

use super::ciphers;
use super::constants::*;
use super::context::{Context, deprecated};
use super::errors::unsupported;
use super::keylog::KeyLogFile;

const MOST_TICKETS: usize = 255;

const VERSION_BANS: u64 = OP_NO_SSLv3 | OP_NO_TLSv1 | OP_NO_TLSv1_1 | OP_NO_TLSv1_2 | OP_NO_TLSv1_3;
const KNOWN_VERIFY_FLAGS: u64 = VERIFY_CRL_CHECK_CHAIN
    | VERIFY_X509_STRICT
    | VERIFY_ALLOW_PROXY_CERTS
    | VERIFY_X509_TRUSTED_FIRST
    | VERIFY_X509_PARTIAL_CHAIN;

fn set_callback(slot: &Slot, callback: &Value, t: &mut Thread) -> PyResult<()> {
    if !callback.is_none() && !callback.is_callable(t) {
        return Err(type_error("not a callable object"));
    }
    slot.replace((!callback.is_none()).then(|| callback.clone()), t);
    Ok(())
}

impl Context {
    fn check_version(&self, version: i32, t: &mut Thread) -> PyResult<()> {
        if self.settings().has_fixed_version() {
            return Err(value_error(
                "The context's protocol doesn't support modification of highest and lowest version.",
            ));
        }
        let old = [(PROTO_SSLv3, "SSLv3"), (PROTO_TLSv1, "TLSv1"), (PROTO_TLSv1_1, "TLSv1_1")];
        match old.iter().find(|old| old.0 == version) {
            Some((_, name)) => deprecated(&format!("ssl.TLSVersion.{name} is deprecated"), t),
            None if [PROTO_MINIMUM_SUPPORTED, PROTO_MAXIMUM_SUPPORTED, PROTO_TLSv1_2, PROTO_TLSv1_3]
                .contains(&version) =>
            {
                Ok(())
            }
            None => Err(value_error(format!("Unsupported TLS/SSL version {version:#x}"))),
        }
    }
}

#[methods(attributes)]
impl Context {
    #[getter]
    fn protocol(&self) -> i32 {
        self.settings().protocol
    }

    #[getter]
    fn security_level(&self) -> u8 {
        ciphers::SECURITY_LEVEL
    }

    #[getter]
    fn check_hostname(&self) -> bool {
        self.settings().check_hostname
    }

    #[setter]
    fn set_check_hostname(&self, check: bool) {
        self.change(|settings| {
            settings.check_hostname = check;
            if check && settings.verify_mode == CERT_NONE {
                settings.verify_mode = CERT_REQUIRED;
            }
        });
    }

    #[getter]
    fn verify_mode(&self) -> i32 {
        self.settings().verify_mode
    }

    #[setter]
    fn set_verify_mode(&self, mode: i32) -> PyResult<()> {
        let refusal = self.change(|settings| match mode {
            CERT_NONE if settings.check_hostname => {
                Some("Cannot set verify_mode to CERT_NONE when check_hostname is enabled.")
            }
            CERT_NONE | CERT_OPTIONAL | CERT_REQUIRED => {
                settings.verify_mode = mode;
                None
            }
            _ => Some("invalid value for verify_mode"),
        });
        refusal.map_or(Ok(()), |refusal| Err(value_error(refusal)))
    }

    #[getter]
    fn verify_flags(&self) -> u64 {
        self.settings().verify_flags
    }

    #[setter]
    fn set_verify_flags(&self, flags: u64) -> PyResult<()> {
        if let unknown @ 1.. = flags & !KNOWN_VERIFY_FLAGS {
            return Err(unsupported(&format!("the verify flags {unknown:#x}")));
        }
        self.change(|settings| settings.verify_flags = flags);
        Ok(())
    }

    #[getter]
    #[rename("_host_flags")]
    fn host_flags(&self) -> u32 {
        self.settings().host_flags
    }

    #[setter]
    #[rename("_host_flags")]
    fn set_host_flags(&self, flags: u32) {
        self.change(|settings| settings.host_flags = flags);
    }

    #[getter]
    fn options(&self) -> u64 {
        self.settings().options
    }

    #[setter]
    fn set_options(&self, options: IBig, t: &mut Thread) -> PyResult<()> {
        if options < IBig::ZERO {
            return Err(value_error("Cannot convert negative int"));
        }
        let options = u64::try_from(options).map_err(|_| overflow_error("Python int too large for C uint64_t"))?;
        if options & !self.options() & VERSION_BANS != 0 {
            deprecated("ssl.OP_NO_SSL*/ssl.OP_NO_TLS* options are deprecated", t)?;
        }
        self.change(|settings| settings.options = options);
        Ok(())
    }

    #[getter]
    fn minimum_version(&self) -> i32 {
        self.settings().minimum_version
    }

    #[setter]
    fn set_minimum_version(&self, version: i32, t: &mut Thread) -> PyResult<()> {
        self.check_version(version, t)?;
        let version = if version == PROTO_MAXIMUM_SUPPORTED { PROTO_TLSv1_3 } else { version };
        self.change(|settings| settings.minimum_version = version);
        Ok(())
    }

    #[getter]
    fn maximum_version(&self) -> i32 {
        self.settings().maximum_version
    }

    #[setter]
    fn set_maximum_version(&self, version: i32, t: &mut Thread) -> PyResult<()> {
        self.check_version(version, t)?;
        let version = if version == PROTO_MINIMUM_SUPPORTED { PROTO_TLSv1_2 } else { version };
        self.change(|settings| settings.maximum_version = version);
        Ok(())
    }

    /// How many tickets a server sends after a TLS 1.3 handshake.
    #[getter]
    fn num_tickets(&self) -> usize {
        self.settings().tickets
    }

    #[setter]
    fn set_num_tickets(&self, count: isize) -> PyResult<()> {
        let count = usize::try_from(count).ok().filter(|count| *count <= MOST_TICKETS);
        let count =
            count.ok_or_else(|| value_error(format!("value must be non-negative, and at most {MOST_TICKETS}")))?;
        if self.protocol() != PROTOCOL_TLS_SERVER {
            return Err(value_error("SSLContext is not a server context."));
        }
        self.change(|settings| settings.tickets = count);
        Ok(())
    }

    /// Most HTTP clients turn this on. A client still does not offer it, and a server that needs it raises an error.
    #[getter]
    fn post_handshake_auth(&self) -> bool {
        self.settings().post_handshake_auth
    }

    #[setter]
    fn set_post_handshake_auth(&self, is_wanted: bool) {
        self.change(|settings| settings.post_handshake_auth = is_wanted);
    }

    /// What a server calls with the connection, the name that the client asked for, and this context.
    #[getter]
    fn sni_callback(&self) -> Value {
        self.name_callback.get_or_none()
    }

    #[setter]
    fn set_sni_callback(&self, callback: &Value, t: &mut Thread) -> PyResult<()> {
        if self.protocol() == PROTOCOL_TLS_CLIENT {
            return Err(value_error("sni_callback cannot be set on TLS_CLIENT context"));
        }
        set_callback(&self.name_callback, callback, t)
    }

    #[getter]
    #[rename("_msg_callback")]
    fn msg_callback(&self) -> Value {
        self.message_callback.get_or_none()
    }

    #[setter]
    #[rename("_msg_callback")]
    fn set_msg_callback(&self, callback: &Value, t: &mut Thread) -> PyResult<()> {
        set_callback(&self.message_callback, callback, t)
    }

    #[getter]
    fn keylog_filename(&self) -> Option<Value> {
        self.key_log.get_as::<KeyLogFile>().map(|log| log.name.clone())
    }

    #[setter]
    fn set_keylog_filename(&self, name: &Value, t: &mut Thread) -> PyResult<()> {
        self.key_log.take(t);
        if !name.is_none() {
            self.key_log.set(KeyLogFile::open(name.clone(), t)?, t);
        }
        Ok(())
    }
}
