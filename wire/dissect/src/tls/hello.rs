//! The fields of the hellos that matter here. Of a hello that is cut short, those before the cut are read.

use std::{fmt, iter};

use super::{DRAFT_RETRY, Hello, MESSAGE_HEADER, SERVER_HELLO, SSL2_SERVER_HELLO, is_whole_message};

const SERVER_NAME: u16 = 0;
const SUPPORTED_GROUPS: u16 = 10;
const PRE_SHARED_KEY: u16 = 41;
const EARLY_DATA: u16 = 42;
const SUPPORTED_VERSIONS: u16 = 43;
const KEY_SHARE: u16 = 51;
const ENCRYPTED_CLIENT_HELLO: u16 = 0xfe0d;
/// The number of `key_share` until draft 22.
const DRAFT_KEY_SHARE: u16 = 40;

/// How the random of a HelloRetryRequest begins (RFC 8446, 4.1.3).
const RETRY_RANDOM: [u8; 8] = [0xcf, 0x21, 0xad, 0x74, 0xe5, 0x9a, 0x61, 0x11];

/// A protocol version as the wire has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version(pub u16);

impl Version {
    pub fn is_tls13(self) -> bool {
        // 0xfb marks Facebook's variants of the drafts.
        matches!(self.0.to_be_bytes(), [3, 4] | [0x7f | 0xfb, _])
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.0.to_be_bytes() {
            [0, 2] => out.write_str("ssl2"),
            [3, 0] => out.write_str("ssl3"),
            [3, 4] => out.write_str("1.3"),
            [3, minor @ 1..4] => write!(out, "1.{}", minor - 1),
            [0x7f | 0xfb, draft] => write!(out, "1.3-draft{draft}"),
            _ => write!(out, "{:#06x}", self.0),
        }
    }
}

#[derive(Default)]
pub struct ClientHello<'a> {
    /// The first 8 bytes.
    pub random: Option<u64>,
    pub early_data: bool,
    /// Of the first session ticket that it presents.
    pub ticket_bytes: Option<u16>,
    /// It has Encrypted Client Hello's extension, which may be GREASE.
    pub ech: bool,
    server_names: Fields<'a>,
    supported_groups: Fields<'a>,
    key_shares: Fields<'a>,
}

impl<'a> ClientHello<'a> {
    pub fn parse(message: &'a Hello) -> Self {
        let mut hello = Self::default();
        // SSLv2's format has no extensions, and no random.
        if !message.is_ssl2() {
            hello.read(Fields(&message.bytes));
        }
        hello
    }

    /// In lower case. A stranger chose it, so what no host name has is written as `%XX`, as is a leading `-`.
    pub fn server_name(&self) -> Option<String> {
        let mut names = self.server_names;
        let [0] = names.take(1)? else { return None };
        let size = names.u16().filter(|size| *size > 0)?;
        let mut text = String::with_capacity(size.into());
        for &byte in names.take(size.into())? {
            if byte.is_ascii_alphanumeric() || b"._:".contains(&byte) || (byte == b'-' && !text.is_empty()) {
                text.push(byte.to_ascii_lowercase().into());
            } else {
                text += &format!("%{byte:02x}");
            }
        }
        Some(text)
    }

    /// The size of the key share offered for `group`.
    pub fn share_bytes(&self, group: u16) -> Option<u16> {
        self.shares().find(|(offered, _)| *offered == group).map(|(_, size)| size)
    }

    /// The groups in `supported_groups`, and then those of the key shares, without GREASE (RFC 8701).
    pub fn groups(&self) -> impl Iterator<Item = u16> {
        let mut supported = self.supported_groups;
        let supported = iter::from_fn(move || supported.u16()).filter(|group| !is_grease(*group));
        supported.chain(self.shares().map(|(group, _)| group))
    }

    /// Each key share's group and size, without GREASE.
    pub fn shares(&self) -> impl Iterator<Item = (u16, u16)> {
        let mut shares = self.key_shares;
        let all = iter::from_fn(move || {
            let (group, size) = (shares.u16()?, shares.u16()?);
            shares.up_to(size.into());
            Some((group, size))
        });
        all.filter(|(group, _)| !is_grease(*group))
    }

    fn read(&mut self, mut fields: Fields<'a>) -> Option<()> {
        fields.take(6)?; // type, size, legacy version
        self.random = Some(u64::from_be_bytes(*fields.take(32)?.first_chunk()?));
        fields.vector8()?; // session
        fields.vector16()?; // cipher suites
        fields.vector8()?; // compression
        let mut extensions = fields.vector16()?;
        loop {
            match (extensions.u16()?, extensions.vector16()?) {
                (KEY_SHARE, mut body) => self.key_shares = body.vector16()?,
                (DRAFT_KEY_SHARE, mut body) if self.key_shares.0.is_empty() => {
                    self.key_shares = body.vector16().unwrap_or_default();
                }
                (SUPPORTED_GROUPS, mut body) => self.supported_groups = body.vector16().unwrap_or_default(),
                (SERVER_NAME, mut body) => self.server_names = body.vector16().unwrap_or_default(),
                (PRE_SHARED_KEY, mut body) => self.ticket_bytes = body.take(2).and_then(|_| body.u16()),
                (EARLY_DATA, _) => self.early_data = true,
                (ENCRYPTED_CLIENT_HELLO, _) => self.ech = true,
                _ => {}
            }
        }
    }
}

fn is_grease(group: u16) -> bool {
    group & 0x0f0f == 0x0a0a && group >> 8 == group & 0xff
}

/// A ServerHello or a HelloRetryRequest.
#[derive(Default)]
pub struct ServerHello {
    pub is_retry: bool,
    pub version: Option<Version>,
    pub cipher: Option<u16>,
    pub group: Option<u16>,
    pub share_bytes: Option<u16>,
    /// None if the message is cut before this can be told.
    pub resumed: Option<bool>,
}

impl ServerHello {
    /// None unless `message` has enough to tell a ServerHello from a HelloRetryRequest.
    pub fn parse(message: &Hello) -> Option<Self> {
        if message.is_ssl2() {
            let hello = Self { version: Some(Version(2)), ..Self::default() };
            return (message.kind() == Some(SSL2_SERVER_HELLO)).then_some(hello);
        }
        let mut fields = Fields(&message.bytes);
        let &[kind, high, middle, low] = fields.take(4)?.first_chunk()?;
        let size = u32::from_be_bytes([0, high, middle, low]) as usize;
        let captured = fields.0.len();
        let legacy = Version(fields.u16()?);
        let mut hello = Self { version: legacy.is_tls13().then_some(legacy), ..Self::default() };
        match kind {
            DRAFT_RETRY => return Some(Self { is_retry: true, ..hello }),
            SERVER_HELLO => hello.is_retry = fields.take(8)? == RETRY_RANDOM,
            _ => return None,
        }
        let unread = hello.read(fields, legacy);
        // Only once every extension has shown its type does the absence of one mean anything.
        if captured == size || unread.is_some_and(|unread| captured + unread == size) {
            let version = *hello.version.get_or_insert(legacy);
            hello.resumed = hello.resumed.or(version.is_tls13().then_some(false));
        }
        Some(hello)
    }

    /// Reads on from within the random. Returns how many bytes the last extension lacks.
    fn read(&mut self, mut fields: Fields, legacy: Version) -> Option<usize> {
        fields.take(24)?;
        // Until draft 21 there was neither a session nor a compression method.
        let old_draft = legacy.is_tls13();
        if !old_draft {
            fields.vector8()?;
        }
        self.cipher = Some(fields.u16()?);
        fields.take(usize::from(!old_draft))?;
        let mut extensions = fields.vector16()?;
        let mut unread = 0;
        while !extensions.0.is_empty() {
            let (kind, size) = (extensions.u16()?, usize::from(extensions.u16()?));
            let mut body = extensions.up_to(size);
            unread = size - body.0.len();
            match kind {
                SUPPORTED_VERSIONS => self.version = Some(Version(body.u16()?)),
                KEY_SHARE | DRAFT_KEY_SHARE => (self.group, self.share_bytes) = (body.u16(), body.u16()),
                PRE_SHARED_KEY => self.resumed = Some(true),
                _ => {}
            }
        }
        Some(unread)
    }
}

/// Whether the EncryptedExtensions that `stream` begins with accept early data. None if it lacks too much.
pub fn accepts_early_data(stream: &[u8]) -> Option<bool> {
    let mut extensions = Fields(stream.get(MESSAGE_HEADER..)?).vector16()?;
    let mut kinds = iter::from_fn(|| extensions.u16().filter(|_| extensions.vector16().is_some()));
    let accepts = kinds.any(|kind| kind == EARLY_DATA);
    (accepts || is_whole_message(stream)).then_some(accepts)
}

/// The bytes not yet read.
#[derive(Clone, Copy, Default)]
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn take(&mut self, size: usize) -> Option<&'a [u8]> {
        self.0.split_off(..size)
    }

    fn up_to(&mut self, size: usize) -> Self {
        Self(self.take(size.min(self.0.len())).unwrap_or_default())
    }

    fn u16(&mut self) -> Option<u16> {
        Some(u16::from_be_bytes(*self.take(2)?.first_chunk()?))
    }

    fn vector8(&mut self) -> Option<Self> {
        let size = *self.0.split_off_first()?;
        Some(self.up_to(size.into()))
    }

    fn vector16(&mut self) -> Option<Self> {
        let size = self.u16()?;
        Some(self.up_to(size.into()))
    }
}
