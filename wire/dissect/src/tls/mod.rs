//! TLS as a passive observer sees it: record headers, the hellos, and sizes.

mod beginning;
mod flight;
mod hello;
mod opener;
mod records;

pub use beginning::starts_client_hello;
pub use flight::{Finished, Sizes};
pub use hello::{ClientHello, ServerHello, Version, accepts_early_data};
pub use opener::{Messages, Opener};
pub use records::{Hello, Record, Records, SEARCH_BYTES};

/// Content types of records.
pub const CHANGE_CIPHER_SPEC: u8 = 20;
pub const ALERT: u8 = 21;
pub const HANDSHAKE: u8 = 22;
pub const ENCRYPTED: u8 = 23;
const HEARTBEAT: u8 = 24;

/// Types of handshake messages.
pub const CLIENT_HELLO: u8 = 1;
const SERVER_HELLO: u8 = 2;
const SSL2_SERVER_HELLO: u8 = 4;
const FINISHED: u8 = 20;
/// Until draft 21, a HelloRetryRequest had a type of its own.
const DRAFT_RETRY: u8 = 6;

pub const RECORD_HEADER: usize = 5;
const MESSAGE_HEADER: usize = 4;

/// Whether `bytes` hold all of the message that they begin with.
pub fn is_whole_message(bytes: &[u8]) -> bool {
    let &[_, high, middle, low, ref body @ ..] = bytes else { return false };
    body.len() >= u32::from_be_bytes([0, high, middle, low]) as usize
}

/// The random of a hello that begins with `message`.
pub fn random(message: &[u8]) -> Option<&[u8]> {
    message.get(MESSAGE_HEADER + 2..)?.get(..32)
}
