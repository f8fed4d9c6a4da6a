//! Names for code points. Libraries have given one code point to several algorithms, so sizes decide.

use std::fs;
use std::path::Path;

use anyhow::Context;
use foldhash::HashMap;

use crate::Handshake;

pub struct Groups(HashMap<u16, Vec<Group>>);

struct Group {
    name: String,
    share_bytes: [Option<u16>; 2],
    post_quantum: bool,
}

impl Groups {
    /// Reads CSV with the header `codepoint,name,client_share_bytes,server_share_bytes,post_quantum`.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut groups: HashMap<u16, Vec<Group>> = HashMap::default();
        for line in text.lines().skip(1) {
            let (codepoint, group) =
                parse(line).with_context(|| format!("{}: bad line {line:?}", path.display()))?;
            groups.entry(codepoint).or_default().push(group);
        }
        Ok(Self(groups))
    }

    /// The first name whose key shares have the sizes seen. Without sizes, the only name.
    pub fn name(&self, row: &Handshake) -> Option<&str> {
        self.name_of(row.group?, [row.client_share_bytes, row.server_share_bytes])
    }

    /// The groups of the client's key shares, joined by colons. One without a name goes by its code point.
    pub fn key_shares(&self, row: &Handshake) -> Option<String> {
        let names = row.key_shares.iter().map(|&(group, size)| {
            self.name_of(group, [Some(size), None]).map_or_else(|| format!("{group:#06x}"), str::to_owned)
        });
        (row.offer_is_whole && !row.key_shares.is_empty()).then(|| names.collect::<Vec<_>>().join(":"))
    }

    fn name_of(&self, codepoint: u16, seen: [Option<u16>; 2]) -> Option<&str> {
        let groups = self.0.get(&codepoint)?;
        if seen == [None; 2] && groups.len() > 1 {
            return None;
        }
        let agree = |(seen, known): (&Option<u16>, Option<u16>)| seen.zip(known).is_none_or(|(a, b)| a == b);
        let group = groups.iter().find(|group| seen.iter().zip(group.share_bytes).all(agree))?;
        Some(&group.name)
    }

    /// Whether the client offered a post-quantum group and got a classical one.
    pub fn fell_back(&self, row: &Handshake) -> Option<bool> {
        if self.chose_post_quantum(row)? { Some(false) } else { self.offered_post_quantum(row) }
    }

    pub fn chose_post_quantum(&self, row: &Handshake) -> Option<bool> {
        // Post-quantum groups exist only in TLS 1.3.
        Some(row.version?.is_tls13() && self.is_post_quantum(row.group?)?)
    }

    pub fn offered_post_quantum(&self, row: &Handshake) -> Option<bool> {
        let mut offered = row.offered_groups.iter().map(|&group| self.is_post_quantum(group));
        if offered.clone().any(|post_quantum| post_quantum == Some(true)) {
            return Some(true);
        }
        (row.offer_is_whole && offered.all(|post_quantum| post_quantum.is_some())).then_some(false)
    }

    /// None for a code point that could be either.
    fn is_post_quantum(&self, codepoint: u16) -> Option<bool> {
        // This range is reserved for finite fields (RFC 7919), named or not.
        if matches!(codepoint, 256..=511) {
            return Some(false);
        }
        let (first, others) = self.0.get(&codepoint)?.split_first()?;
        others.iter().all(|other| other.post_quantum == first.post_quantum).then_some(first.post_quantum)
    }
}

fn parse(line: &str) -> Option<(u16, Group)> {
    let [codepoint, name, client, server, post_quantum] = line.split(',').collect::<Vec<_>>()[..] else {
        return None;
    };
    // Such names need no quoting in CSV or JSON.
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-+.:".contains(&byte));
    let group = Group {
        name: name.to_owned(),
        share_bytes: [client.parse().ok(), server.parse().ok()],
        post_quantum: post_quantum.parse().ok()?,
    };
    Some((codepoint.parse().ok().filter(|_| plain)?, group))
}
