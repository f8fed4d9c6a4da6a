//! The lines of a key log.

use super::{Random, Secret};

/// Whose packets a secret protects: the client's (0) or the server's (1).
#[derive(Clone, Copy, PartialEq)]
pub enum Label {
    Handshake(usize),
    Application(usize),
}

const LABELS: [(&str, Label); 4] = [
    ("CLIENT_HANDSHAKE_TRAFFIC_SECRET", Label::Handshake(0)),
    ("SERVER_HANDSHAKE_TRAFFIC_SECRET", Label::Handshake(1)),
    ("CLIENT_TRAFFIC_SECRET_0", Label::Application(0)),
    ("SERVER_TRAFFIC_SECRET_0", Label::Application(1)),
];

pub struct Line {
    pub label: Label,
    pub random: Random,
    pub secret: Box<[u8]>,
}

/// Only ASCII means anything in a key log. So byte order marks, padding and UTF-16's zeros can all go.
pub fn text(log: &[u8]) -> String {
    log.iter()
        .filter(|byte| **byte != 0)
        .map(|&byte| if byte.is_ascii() { byte.into() } else { ' ' })
        .collect()
}

/// Those with one of the labels; None for each that is cut or malformed.
pub fn lines(text: &str) -> impl Iterator<Item = Option<Line>> {
    text.split(['\n', '\r']).filter(|line| !line.trim_start().starts_with('#')).filter_map(|line| {
        let mut words = line.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
        // Where a program went on writing after a cut line, the last label is the one with its values.
        let label = |word: &str| LABELS.iter().find(|(name, _)| word.ends_with(name));
        let (at, &(_, label)) =
            words.clone().enumerate().filter_map(|(at, word)| Some((at, label(word)?))).last()?;
        words.nth(at);
        Some(Line::parse(label, words.filter(|word| !word.is_empty())))
    })
}

impl Line {
    fn parse<'a>(label: Label, mut words: impl Iterator<Item = &'a str>) -> Option<Self> {
        let random = Random::try_from(hex::decode(words.next()?).ok()?).ok()?;
        let secret = hex::decode(words.next()?).ok().filter(|secret| Secret::can_be(secret))?.into();
        Some(Self { label, random, secret })
    }
}
