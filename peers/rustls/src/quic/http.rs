//! As much of HTTP/3 (RFC 9114) as one request takes.

use std::io;

use quinn_proto::VarInt;
use quinn_proto::coding::Codec;

pub const NO_ERROR: VarInt = VarInt::from_u32(0x100);
const DATA: u8 = 0;
const HEADERS: u8 = 1;
/// Two bytes that refer to no dynamic table, and `:status 200` from QPACK's static one.
const OK: [u8; 3] = [0, 0, 0xd9];

/// GET https://HOST/
pub fn request(host: &str) -> Vec<u8> {
    let host = crate::http::authority(host);
    let host = &host.as_bytes()[..host.len().min(126)];
    let size = host.len() as u8;
    [&[HEADERS, 0x40, 7 + size, 0, 0, 0xd1, 0xd7, 0xc1, 0x50, size], host].concat()
}

pub fn response(page_bytes: u64) -> Vec<u8> {
    let size = (page_bytes as u32 | 1 << 31).to_be_bytes();
    [&[HEADERS, 3][..], &OK, &[DATA], &size, &vec![b'x'; page_bytes as usize]].concat()
}

/// Checks a whole response's status, and the size of its body.
pub fn check(mut response: &[u8], page_bytes: u64) -> io::Result<()> {
    let (mut is_ok, mut size) = (false, 0);
    while let (Ok(kind), Ok(length)) = (VarInt::decode(&mut response), VarInt::decode(&mut response)) {
        let Some(frame) = response.split_off(..length.into_inner() as usize) else { break };
        is_ok |= kind == HEADERS.into() && frame.starts_with(&OK);
        size += if kind == DATA.into() { frame.len() as u64 } else { 0 };
    }
    match is_ok {
        false => Err(io::Error::other("the server's status is not 200")),
        true if size != page_bytes => {
            Err(io::Error::other(format!("the page has {size} bytes, not {page_bytes}")))
        }
        true => Ok(()),
    }
}
