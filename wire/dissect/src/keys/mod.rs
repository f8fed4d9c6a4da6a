//! The secrets of a key log (RFC 9850), and the keys that follow from them.

mod cipher;

use foldhash::HashMap;

pub use cipher::{Cipher, Secret};

/// Of a ClientHello.
pub type Random = [u8; 32];

/// One connection's secrets: the client's, and then the server's.
#[derive(Clone, Default)]
pub struct Secrets {
    pub handshake: [Option<Box<[u8]>>; 2],
    pub application: [Option<Box<[u8]>>; 2],
}

#[derive(Default)]
pub struct Keyring(HashMap<Random, Secrets>);

impl Keyring {
    /// Takes a key log's text, and returns how many of its lines were of use.
    pub fn learn(&mut self, log: &[u8]) -> usize {
        let log = String::from_utf8_lossy(log);
        log.trim_start_matches('\u{feff}').split(['\n', '\r']).filter_map(|line| self.add(line)).count()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, random: &[u8]) -> Option<&Secrets> {
        self.0.get(random)
    }

    fn add(&mut self, line: &str) -> Option<()> {
        let mut words = line.split_whitespace();
        let slot: fn(&mut Secrets) -> &mut Option<Box<[u8]>> = match words.next()? {
            "CLIENT_HANDSHAKE_TRAFFIC_SECRET" => |secrets| &mut secrets.handshake[0],
            "SERVER_HANDSHAKE_TRAFFIC_SECRET" => |secrets| &mut secrets.handshake[1],
            "CLIENT_TRAFFIC_SECRET_0" => |secrets| &mut secrets.application[0],
            "SERVER_TRAFFIC_SECRET_0" => |secrets| &mut secrets.application[1],
            _ => return None,
        };
        let random = Random::try_from(hex::decode(words.next()?).ok()?).ok()?;
        let secret = hex::decode(words.next()?).ok().filter(|secret| matches!(secret.len(), 32 | 48))?;
        *slot(self.0.entry(random).or_default()) = Some(secret.into());
        Some(())
    }
}
