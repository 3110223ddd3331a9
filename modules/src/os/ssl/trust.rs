//! The certificates and revocation lists that a context trusts.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use pyweft_system::folders::Folders;
use rustls::pki_types::CertificateDer;
use sha1::{Digest, Sha1};
use webpki::{CertRevocationList, OwnedCertRevocationList};

use super::asn1::{self, Element, INTEGER, SEQUENCE, SET, Time, UTF8_STRING};
use super::errors::Failure;
use super::pem::{self, Section};
use super::x509::{AUTHORITY_KEY_ID, Certificate, DISTRIBUTION_POINTS, Extension, name_parts};

const ISSUING_DISTRIBUTION_POINT: u8 = 28;

pub type Der = Arc<CertificateDer<'static>>;

pub struct RevocationList {
    pub list: CertRevocationList<'static>,
    issued: Time,
    issuer_key_id: Option<Vec<u8>>,
    /// It covers only the certificates that name its distribution point.
    is_partial: bool,
    digest: [u8; 20],
}

impl RevocationList {
    /// Checks what webpki does not, of whether the list can vouch for a certificate from its issuer.
    pub fn covers(&self, certificate: &Certificate<'_>, now: Time) -> bool {
        self.issued <= now
            && self.issuer_key_id.as_deref().zip(certificate.issuer_key_id()).is_none_or(|(ours, its)| ours == its)
            && (!self.is_partial || certificate.extension(DISTRIBUTION_POINTS).is_some())
    }
}

#[derive(Clone)]
struct Folder {
    path: PathBuf,
    /// What its files and their links are confined to, if anything.
    grants: Option<Arc<Folders>>,
}

impl Folder {
    fn status_of(&self, file: &Path) -> Option<Metadata> {
        match &self.grants {
            Some(grants) => grants.open_to_read(file).ok()?.metadata().ok(),
            None => file.metadata().ok(),
        }
    }

    fn read(&self, file: &Path) -> Option<Vec<u8>> {
        let Some(grants) = &self.grants else { return read_regular_file(file) };
        let (file, mut text) = (grants.open_to_read(file).ok()?, Vec::new());
        let length = file.metadata().ok().filter(is_readable)?.len();
        file.take(length).read_to_end(&mut text).ok().map(|_| text)
    }
}

#[derive(Clone, Default)]
struct Contents {
    /// In the order in which they were loaded.
    certificates: Vec<Der>,
    known: HashSet<Der>,
    by_subject: HashMap<Vec<u8>, Vec<Der>>,
    revocation_lists: HashMap<Vec<u8>, Vec<Arc<RevocationList>>>,
    /// Folders whose files `openssl rehash` has named. They are read on demand.
    folders: Vec<Folder>,
    /// The files that have been loaded from them, each with its length and time of change.
    loaded: HashSet<(PathBuf, u64, Option<SystemTime>)>,
    size: usize,
}

#[derive(Default)]
pub struct TrustStore(Mutex<Contents>);

impl Clone for TrustStore {
    fn clone(&self) -> TrustStore {
        TrustStore(self.0.lock().clone().into())
    }
}

/// The number after which OpenSSL names the files of a subject: a digest of the name, with case and spacing evened out.
fn name_hash(name: Element<'_>) -> Option<u32> {
    let canonical = |[kind, value]: [Element<'_>; 2]| {
        let words = value.text().map(|text| text.split_ascii_whitespace().collect::<Vec<_>>().join(" "));
        let text = words.map(|words| asn1::encode(UTF8_STRING, words.to_ascii_lowercase().as_bytes()));
        asn1::encode(SEQUENCE, &[kind.whole, text.as_deref().unwrap_or(value.whole)].concat())
    };
    let mut digest = Sha1::new();
    for part in name_parts(name)? {
        let mut attributes: Vec<_> = part.into_iter().map(canonical).collect();
        attributes.sort();
        digest.update(asn1::encode(SET, &attributes.concat()));
    }
    digest.finalize().first_chunk().copied().map(u32::from_le_bytes)
}

/// Whether a file is a regular one, which cannot block, and is of a sensible size.
fn is_readable(status: &Metadata) -> bool {
    status.is_file() && status.len() <= pem::LARGEST_FILE as u64
}

pub fn read_regular_file(path: &Path) -> Option<Vec<u8>> {
    std::fs::metadata(path).ok().filter(is_readable)?;
    std::fs::read(path).ok()
}

fn time_of_issue(list: &[u8]) -> Option<Time> {
    let mut fields = Element::first(Element::first(list)?.content)?.content;
    // The version, the algorithm and the issuer come first.
    for tag in [INTEGER, SEQUENCE, SEQUENCE] {
        fields = &fields[Element::first(fields).filter(|field| field.tag == tag)?.whole.len()..];
    }
    Element::first(fields)?.time()
}

fn extension_of(list: &[u8], number: u8) -> Option<Extension<'_>> {
    let mut fields = Element::first(Element::first(list)?.content)?.content;
    while let Some(field) = Element::first(fields).filter(|field| field.tag != 0xa0) {
        fields = &fields[field.whole.len()..];
    }
    let extensions = Element::first(Element::first(fields)?.content)?.children()?;
    extensions.into_iter().filter_map(Extension::parse).find(|found| found.identifier == [0x55, 0x1d, number])
}

impl TrustStore {
    pub fn add_certificate(&self, der: &[u8]) -> Result<(), Failure> {
        let subject = Certificate::parse(der).ok_or_else(|| Failure::pem("a certificate is damaged"))?.subject.content;
        let (certificate, contents) = (Der::new(der.to_vec().into()), &mut *self.0.lock());
        if contents.known.insert(certificate.clone()) {
            contents.by_subject.entry(subject.into()).or_default().push(certificate.clone());
            contents.certificates.push(certificate);
            contents.size += der.len() + subject.len();
        }
        Ok(())
    }

    fn add_revocation_list(&self, der: &[u8]) -> Result<(), Failure> {
        let unusable = |why: &str| Failure::pem(&format!("a CRL is damaged, or is not a full one of version 2: {why}"));
        let list: CertRevocationList<'_> =
            OwnedCertRevocationList::from_der(der).map_err(|error| unusable(&error.to_string()))?.into();
        let (issued, digest) = (time_of_issue(der).ok_or_else(|| unusable("BadDerTime"))?, Sha1::digest(der).into());
        let issuer_key_id = extension_of(der, AUTHORITY_KEY_ID).and_then(|id| id.item(0x80)).map(Vec::from);
        let is_partial = extension_of(der, ISSUING_DISTRIBUTION_POINT).is_some_and(|point| point.item(0xa0).is_some());
        let contents = &mut *self.0.lock();
        let lists = contents.revocation_lists.entry(list.issuer().into()).or_default();
        if !lists.iter().any(|known| known.digest == digest) {
            // Verification uses the first list that fits, which must be the newest.
            let place = lists.partition_point(|known| known.issued >= issued);
            lists.insert(place, Arc::new(RevocationList { list, issued, issuer_key_id, is_partial, digest }));
            contents.size += der.len() * 4;
        }
        Ok(())
    }

    /// Returns whether the section was a certificate or a revocation list.
    pub fn add_section(&self, section: &Section<'_>) -> Result<bool, Failure> {
        if section.label == b"X509 CRL" {
            return self.add_revocation_list(&section.decode()?).map(|()| true);
        }
        if !section.is_certificate() {
            return Ok(false);
        }
        let der = section.decode()?;
        // Settings after the certificate may withhold trust. They are not read, so such a certificate is not trusted.
        let has_settings = Element::first(&der).is_some_and(|certificate| certificate.whole.len() < der.len());
        if has_settings { Ok(false) } else { self.add_certificate(&der).map(|()| true) }
    }

    pub fn add_folder(&self, folder: &Path, grants: Option<&Arc<Folders>>) {
        let contents = &mut *self.0.lock();
        if !contents.folders.iter().any(|known| known.path == folder) {
            contents.size += folder.as_os_str().len();
            contents.folders.push(Folder { path: folder.into(), grants: grants.cloned() });
        }
    }

    /// Returns whether the file was sound. A peer chooses the names to look up, so a file is not parsed again and again.
    fn load_once(&self, folder: &Folder, file: (PathBuf, u64, Option<SystemTime>)) -> bool {
        if self.0.lock().loaded.contains(&file) {
            return true;
        }
        let text = folder.read(&file.0);
        let is_sound = text.is_some_and(|text| pem::sections(&text).all(|part| self.add_section(&part).is_ok()));
        self.0.lock().loaded.extend(is_sound.then_some(file));
        is_sound
    }

    /// Loads what the folders have for `name`, and returns whether all of it was sound. `kind` starts a file's suffix.
    fn load_from_folders(&self, name: Element<'_>, kind: &str) -> bool {
        let folders = self.0.lock().folders.clone();
        let Some(hash) = name_hash(name).filter(|_| !folders.is_empty()) else { return true };
        let mut is_sound = true;
        for folder in folders {
            let paths = (0..).map(|number: u32| folder.path.join(format!("{hash:08x}.{kind}{number}")));
            for (status, path) in paths.map_while(|path| Some((folder.status_of(&path)?, path))) {
                is_sound &= self.load_once(&folder, (path, status.len(), status.modified().ok()));
            }
        }
        is_sound
    }

    /// The trusted certificates with this subject. It may read files, so call it detached.
    pub fn named(&self, subject: Element<'_>) -> Vec<Der> {
        self.load_from_folders(subject, "");
        self.0.lock().by_subject.get(subject.content).cloned().unwrap_or_default()
    }

    /// The lists from this issuer, newest first. There are none if one is unreadable, as it may be the newest.
    pub fn revocation_lists(&self, issuer: Element<'_>) -> Vec<Arc<RevocationList>> {
        let is_sound = self.load_from_folders(issuer, "r");
        self.0.lock().revocation_lists.get(issuer.content).filter(|_| is_sound).cloned().unwrap_or_default()
    }

    pub fn certificates(&self) -> Vec<Der> {
        self.0.lock().certificates.clone()
    }

    pub fn count_revocation_lists(&self) -> usize {
        self.0.lock().revocation_lists.values().map(Vec::len).sum()
    }

    /// Roughly the memory that it holds.
    pub fn size(&self) -> usize {
        self.0.lock().size
    }
}
