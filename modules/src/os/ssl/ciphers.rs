//! The cipher suites under OpenSSL's names, and its language for choosing among them.

use pyweft_objects::prelude::*;
use rustls::crypto::ring::cipher_suite::*;
use rustls::{CipherSuite, SupportedCipherSuite};

use super::constants::SSL_ERROR_SSL;
use super::errors::{Failure, unsupported};

/// The strength that rustls always enforces: 112 bits.
pub const SECURITY_LEVEL: u8 = 2;

/// The aliases that select every suite of TLS 1.2.
const COMMON_ALIASES: &str = "ALL DEFAULT HIGH TLSv1.2 ECDH ECDHE EECDH kECDHE kEECDH";
/// The aliases that select only suites older than those. They leave TLS 1.3 on, as in OpenSSL.
const OLD_VERSIONS: [&str; 3] = ["SSLv3", "TLSv1", "TLSv1.0"];

pub struct Cipher {
    pub name: &'static str,
    pub suite: &'static SupportedCipherSuite,
}

/// `set_ciphers` does not affect these.
pub static TLS13_CIPHERS: [Cipher; 3] = [
    Cipher { name: "TLS_AES_256_GCM_SHA384", suite: &TLS13_AES_256_GCM_SHA384 },
    Cipher { name: "TLS_CHACHA20_POLY1305_SHA256", suite: &TLS13_CHACHA20_POLY1305_SHA256 },
    Cipher { name: "TLS_AES_128_GCM_SHA256", suite: &TLS13_AES_128_GCM_SHA256 },
];

pub static TLS12_CIPHERS: [Cipher; 6] = [
    Cipher { name: "ECDHE-ECDSA-AES256-GCM-SHA384", suite: &TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384 },
    Cipher { name: "ECDHE-RSA-AES256-GCM-SHA384", suite: &TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384 },
    Cipher { name: "ECDHE-ECDSA-AES128-GCM-SHA256", suite: &TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256 },
    Cipher { name: "ECDHE-RSA-AES128-GCM-SHA256", suite: &TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 },
    Cipher { name: "ECDHE-ECDSA-CHACHA20-POLY1305", suite: &TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256 },
    Cipher { name: "ECDHE-RSA-CHACHA20-POLY1305", suite: &TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256 },
];

impl Cipher {
    pub fn of(suite: CipherSuite) -> Option<&'static Cipher> {
        TLS13_CIPHERS.iter().chain(&TLS12_CIPHERS).find(|cipher| cipher.suite.suite() == suite)
    }

    pub fn protocol(&self) -> &'static str {
        if self.suite.tls13().is_some() { "TLSv1.3" } else { "TLSv1.2" }
    }

    fn bits(&self) -> u32 {
        if self.name.contains("128") { 128 } else { 256 }
    }

    fn has_alias(&self, alias: &str) -> bool {
        match alias {
            "aRSA" => self.name.contains("-RSA"),
            "aECDSA" | "ECDSA" => self.name.contains("ECDSA"),
            "AESGCM" | "FIPS" => self.name.contains("GCM"),
            "AES" | "AES128" | "AES256" | "CHACHA20" => self.name.contains(alias),
            _ => {
                let standard_name = self.suite.suite().as_str();
                alias == self.name || Some(alias) == standard_name || COMMON_ALIASES.split(' ').any(|all| all == alias)
            }
        }
    }

    /// What `SSLSocket.cipher` gives.
    pub fn summary(&self) -> Value {
        (self.name, self.protocol(), self.bits()).into()
    }

    /// An item of `SSLContext.get_ciphers`.
    pub fn description(&self, t: &mut Thread) -> PyResult<Value> {
        let (name, protocol, bits) = (self.name, self.protocol(), self.bits());
        let (exchange, label, signer) = match self.suite.tls13() {
            Some(_) => ("any", "kx-any", "any"),
            None => ("ECDH", "kx-ecdhe", if self.has_alias("aRSA") { "RSA" } else { "ECDSA" }),
        };
        let (encryption, symmetric) = match self.has_alias("AES") {
            true => (format!("AESGCM({bits})"), format!("aes-{bits}-gcm")),
            false => ("CHACHA20/POLY1305(256)".into(), "chacha20-poly1305".into()),
        };
        let text = format!("{name:30} {protocol} Kx={exchange:8} Au={signer:5} Enc={encryption:22} Mac=AEAD");
        let fields: [(_, Value); 11] = [
            ("id", (0x300_0000 | u32::from(u16::from(self.suite.suite()))).into()),
            ("name", name.into()),
            ("protocol", protocol.into()),
            ("description", text.into()),
            ("strength_bits", bits.into()),
            ("alg_bits", bits.into()),
            ("aead", true.into()),
            ("symmetric", symmetric.into()),
            ("digest", Value::NONE),
            ("kea", label.into()),
            ("auth", format!("auth-{}", signer.to_lowercase()).into()),
        ];
        super::dict_of(fields, t).map(Value::from)
    }
}

/// The suites of TLS 1.2 that a cipher string selects, in its order.
pub fn select(rules: &str, t: &mut Thread) -> PyResult<Vec<&'static Cipher>> {
    let (mut chosen, mut available): (Vec<&Cipher>, Vec<_>) = (Vec::new(), TLS12_CIPHERS.iter().collect());
    let mut names_old_version = false;
    // A command needs no separator before it.
    for rule in rules.split([':', ',', ';', ' ']).flat_map(|rule| rule.split('@')) {
        t.poll()?;
        let (action, aliases) = rule.split_at(rule.starts_with(['!', '-', '+']).into());
        let level = rule.strip_prefix("SECLEVEL=").map(|level| level.parse().unwrap_or(u8::MAX));
        if level > Some(SECURITY_LEVEL) || rule.starts_with("SUITEB") {
            return Err(unsupported(&format!("{rule} in a cipher string")));
        }
        let is_named = |cipher: &Cipher| aliases.split('+').all(|alias| cipher.has_alias(alias));
        match action {
            "!" => [&mut chosen, &mut available].into_iter().for_each(|list| list.retain(|cipher| !is_named(cipher))),
            "-" => available.extend(chosen.extract_if(.., |cipher| is_named(cipher))),
            "+" => chosen.sort_by_key(|cipher| is_named(cipher)),
            _ if rule == "STRENGTH" => chosen.sort_by_key(|cipher| std::cmp::Reverse(cipher.bits())),
            _ => chosen.extend(available.extract_if(.., |cipher| is_named(cipher))),
        }
        names_old_version |= OLD_VERSIONS.contains(&rule);
    }
    if chosen.is_empty() && !names_old_version {
        let message = "No cipher can be selected. TLS 1.2 has only ECDHE with AES-GCM or ChaCha20.";
        return Err(Failure::plain(SSL_ERROR_SSL, message).raised(t));
    }
    Ok(chosen)
}
