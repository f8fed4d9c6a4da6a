//! TLS 1.3's key derivation and record protection (RFC 8446, 7.1 and 5.3), which QUIC shares.

use ring::aead::{self, Aad, LessSafeKey, Nonce, UnboundKey, quic};
use ring::hkdf::{self, KeyType, Prk, Salt};

struct Suite {
    secret_bytes: usize,
    hash: &'static hkdf::Algorithm,
    aead: &'static aead::Algorithm,
    header: &'static quic::Algorithm,
}

/// `ring` has no AES-CCM. The first also protects QUIC's Initial packets.
static SUITES: [Suite; 3] = [
    Suite { secret_bytes: 32, hash: &hkdf::HKDF_SHA256, aead: &aead::AES_128_GCM, header: &quic::AES_128 },
    Suite { secret_bytes: 48, hash: &hkdf::HKDF_SHA384, aead: &aead::AES_256_GCM, header: &quic::AES_256 },
    Suite {
        secret_bytes: 32,
        hash: &hkdf::HKDF_SHA256,
        aead: &aead::CHACHA20_POLY1305,
        header: &quic::CHACHA20,
    },
];

impl Suite {
    /// The secret within `bytes`. Some tools log a whole buffer, in which zeros follow it.
    fn secret<'a>(&self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        let (secret, padding) = bytes.split_at_checked(self.secret_bytes)?;
        padding.iter().all(|byte| *byte == 0).then_some(secret)
    }
}

/// A secret under one cipher suite. Labels come in two parts, such as `quic ` and `key`.
#[derive(Clone)]
pub struct Secret {
    prk: Prk,
    suite: &'static Suite,
}

impl Secret {
    /// Under each suite that it can belong to. Trying them all needs no ServerHello, which may pass later.
    pub fn candidates(bytes: &[u8]) -> impl Iterator<Item = Self> {
        SUITES.iter().filter_map(|suite| {
            Some(Self { prk: Prk::new_less_safe(*suite.hash, suite.secret(bytes)?), suite })
        })
    }

    pub fn can_be(bytes: &[u8]) -> bool {
        SUITES.iter().any(|suite| suite.secret(bytes).is_some())
    }

    /// The one from which both sides' Initial secrets are derived (RFC 9001, 5.2).
    pub fn initial(salt: &[u8], connection_id: &[u8]) -> Self {
        let suite = &SUITES[0];
        Self { prk: Salt::new(*suite.hash, salt).extract(connection_id), suite }
    }

    pub fn derive(&self, label: &str) -> Self {
        Self { prk: self.expand("", label, *self.suite.hash, |okm| okm.into()), suite: self.suite }
    }

    pub fn cipher(&self, prefix: &str) -> Cipher {
        let key = self.expand(prefix, "key", self.suite.aead, |okm| UnboundKey::from(okm));
        let mut iv = [0; aead::NONCE_LEN];
        self.expand(prefix, "iv", Iv, |okm| okm.fill(&mut iv)).expect("the sizes are equal");
        Cipher { key: LessSafeKey::new(key), iv }
    }

    pub fn header_key(&self, prefix: &str) -> quic::HeaderProtectionKey {
        self.expand(prefix, "hp", self.suite.header, |okm| okm.into())
    }

    fn expand<K: KeyType, T>(
        &self,
        prefix: &str,
        label: &str,
        kind: K,
        take: impl FnOnce(hkdf::Okm<K>) -> T,
    ) -> T {
        const TLS: &str = "tls13 ";
        let sizes = [0, kind.len() as u8, (TLS.len() + prefix.len() + label.len()) as u8];
        let info = [&sizes[..], TLS.as_bytes(), prefix.as_bytes(), label.as_bytes(), &[0]];
        take(self.prk.expand(&info, kind).expect("keys are far shorter than HKDF's limit"))
    }
}

struct Iv;

impl KeyType for Iv {
    fn len(&self) -> usize {
        aead::NONCE_LEN
    }
}

pub struct Cipher {
    key: LessSafeKey,
    iv: [u8; aead::NONCE_LEN],
}

impl Cipher {
    /// Decrypts the record or packet of that `number` in place, and returns its plaintext's size.
    pub fn open(&self, number: u64, header: &[u8], body: &mut [u8]) -> Option<usize> {
        let mut nonce = self.iv;
        nonce[4..].iter_mut().zip(number.to_be_bytes()).for_each(|(byte, other)| *byte ^= other);
        let plain = self.key.open_in_place(Nonce::assume_unique_for_key(nonce), Aad::from(header), body);
        plain.ok().map(|plain| plain.len())
    }
}
