//! Messages between the search and a worker: each is its length, then its bytes.

use std::io::{self, Read, Write};
use std::time::Duration;

use pyweft_checker_python::Request;
use pyweft_system::forks::Channel;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// What the search sends. A worker answers with a record.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub request: Request,
    /// When to stop the run, and say where each thread is.
    pub stop_after: Option<Duration>,
    /// Whether one fork is to make this run and all later ones, rewinding after each.
    pub rewinds: bool,
}

pub fn send(mut stream: &Channel, message: &impl Serialize) -> io::Result<()> {
    let mut bytes = postcard::to_extend(message, vec![0; 4]).map_err(io::Error::other)?;
    let length = u32::try_from(bytes.len() - 4).map_err(io::Error::other)?;
    bytes[..4].copy_from_slice(&length.to_le_bytes());
    stream.write_all(&bytes)
}

pub fn receive<T: DeserializeOwned>(mut stream: &Channel) -> io::Result<T> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut bytes = vec![0; u32::from_le_bytes(length) as usize];
    stream.read_exact(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}
