//! The secrets of a key log (RFC 9850), and the keys that follow from them.

mod cipher;
mod log;

use foldhash::HashMap;

pub use cipher::{Cipher, Secret};
pub use log::Label;
use log::Line;

/// Of a ClientHello.
pub type Random = [u8; 32];

/// A connection has four, and merged logs may each have their own spelling of them.
const MOST_SECRETS: usize = 16;
/// Each search may try so many connections' secrets, and all together so many more: a few seconds' work.
const NEAR_TRIALS: usize = 64;
const FAR_TRIALS: usize = 1 << 20;

/// One connection's. A label may have several, of which only decryption tells the right one.
#[derive(Default)]
pub struct Secrets(Vec<(Label, Box<[u8]>)>);

impl Secrets {
    pub fn candidates(&self, label: Label) -> impl Iterator<Item = Secret> {
        self.0.iter().filter(move |(its, _)| *its == label).flat_map(|(_, bytes)| Secret::candidates(bytes))
    }
}

/// What the lines of a key log were.
#[derive(Default)]
pub struct Learned {
    pub secrets: u64,
    /// They have a secret's label, but are cut or malformed.
    pub damaged: u64,
}

#[derive(Default)]
pub struct Keyring {
    /// In the order of the log, which is about that of the capture.
    connections: Vec<(Random, Secrets)>,
    places: HashMap<Random, usize>,
    /// The place of the connection that was last asked for.
    latest: usize,
    far_trials: usize,
    /// A search has ended before it had tried every connection's secrets.
    pub gave_up: bool,
}

impl Keyring {
    pub fn learn(&mut self, log: &[u8]) -> Learned {
        let mut learned = Learned::default();
        for line in log::lines(&log::text(log)) {
            learned.secrets += u64::from(line.is_some());
            learned.damaged += u64::from(line.is_none());
            line.into_iter().for_each(|line| self.add(line));
        }
        learned
    }

    pub fn is_empty(&self) -> bool {
        self.connections.is_empty()
    }

    pub fn get(&mut self, random: &[u8]) -> Option<&Secrets> {
        self.latest = *self.places.get(random)?;
        Some(&self.connections[self.latest].1)
    }

    /// The random under which a secret that `opens` is logged. An accepted ECH has a hidden one.
    pub fn search(&mut self, label: Label, mut opens: impl FnMut(Secret) -> bool) -> Option<Random> {
        let count = self.connections.len();
        for trial in 0..count {
            if trial >= NEAR_TRIALS && self.far_trials == FAR_TRIALS {
                self.gave_up = true;
                break;
            }
            self.far_trials += usize::from(trial >= NEAR_TRIALS);
            // To either side of the latest in turn.
            let step = if trial % 2 == 1 { trial.div_ceil(2) } else { count - trial / 2 };
            let (random, secrets) = &self.connections[(self.latest + step) % count];
            if secrets.candidates(label).any(&mut opens) {
                return Some(*random);
            }
        }
        None
    }

    fn add(&mut self, Line { label, random, secret }: Line) {
        let place = *self.places.entry(random).or_insert_with(|| {
            self.connections.push((random, Secrets::default()));
            self.connections.len() - 1
        });
        let (Secrets(secrets), new) = (&mut self.connections[place].1, (label, secret));
        if secrets.len() < MOST_SECRETS && !secrets.contains(&new) {
            secrets.push(new);
        }
    }
}
