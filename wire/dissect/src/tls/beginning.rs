//! How TLS begins in a stream, and what only looks like it.

use super::{
    ALERT, CHANGE_CIPHER_SPEC, CLIENT_HELLO, DRAFT_RETRY, HANDSHAKE, HEARTBEAT, MESSAGE_HEADER,
    RECORD_HEADER, SERVER_HELLO, SSL2_SERVER_HELLO,
};

const MESSAGE_START: usize = MESSAGE_HEADER + 2;
/// The most that it takes to tell that TLS begins.
pub const SIGNATURE_BYTES: usize = MESSAGE_START * (RECORD_HEADER + 1);

/// Where TLS begins in `bytes`.
pub fn find(bytes: &[u8]) -> Option<usize> {
    let tls = memchr::memchr2_iter(HANDSHAKE, ALERT, bytes).find(|&at| starts_tls(&bytes[at..]));
    // SSLv2 has the message's type in its third byte.
    let types = memchr::memchr2_iter(CLIENT_HELLO, SSL2_SERVER_HELLO, &bytes[..tls.unwrap_or(bytes.len())]);
    types.filter_map(|at| at.checked_sub(2)).find(|&at| ssl2_hello_size(&bytes[at..]).is_some()).or(tls)
}

/// Whether `bytes` begin like a ClientHello.
pub fn starts_client_hello(bytes: &[u8]) -> bool {
    match bytes {
        [HANDSHAKE, _, _, _, _, CLIENT_HELLO, ..] => starts_tls(bytes),
        [0x80..=0xff, _, CLIENT_HELLO, ..] => ssl2_hello_size(bytes).is_some(),
        _ => false,
    }
}

/// Whether `bytes` begin like either side's first record: a hello, or an alert in its place.
pub fn starts_tls(bytes: &[u8]) -> bool {
    matches!(bytes, [ALERT, 3, 0..=4, 0, 2, 1 | 2, ..])
        || matches!(
            message_start(bytes),
            Some([CLIENT_HELLO | SERVER_HELLO | DRAFT_RETRY, 0..=3, _, _, 3, 0..=4])
                | Some([SERVER_HELLO | DRAFT_RETRY, 0, _, _, 0x7f, _])
        )
}

/// The size, with its header, of the hello in SSLv2's format that `bytes` begin with (RFC 5246, E.2).
pub fn ssl2_hello_size(bytes: &[u8]) -> Option<usize> {
    // Three sizes end the fixed part, and must add up.
    let fixed = match bytes {
        [0x80..=0xff, _, CLIENT_HELLO, 3, 0..=3, ..] | [0x80..=0xff, _, CLIENT_HELLO, 0, 2, ..] => 11,
        [0x80..=0xff, _, SSL2_SERVER_HELLO, 0 | 1, 0 | 1, 0, 2, ..] => 13,
        _ => return None,
    };
    let header = bytes.get(..fixed)?;
    let number = |at: usize| usize::from(u16::from_be_bytes([header[at], header[at + 1]]));
    let size = 2 + (number(0) & 0x7fff);
    let random = number(fixed - 2);
    ((16..=32).contains(&random) && size == fixed + number(fixed - 6) + number(fixed - 4) + random)
        .then_some(size)
}

/// Whether a segment of `size` bytes that begins with `bytes` is one packet of OpenVPN's control channel.
///
/// That puts a header of its own into TLS every kilobyte or so, even within a hello.
pub fn is_openvpn(bytes: &[u8], size: usize) -> bool {
    let &[high, low, opcode, ..] = bytes else { return false };
    // Resets, control data and acknowledgements, under the first key.
    let is_control = opcode & 7 == 0 && matches!(opcode >> 3, 4 | 5 | 7 | 8 | 10);
    is_control && size >= 16 && size == 2 + usize::from(u16::from_be_bytes([high, low]))
}

/// The header and version of the first handshake message, even if its records have one byte each.
fn message_start(mut bytes: &[u8]) -> Option<[u8; MESSAGE_START]> {
    let (mut start, mut filled) = ([0; MESSAGE_START], 0);
    while filled < MESSAGE_START {
        let (header, body) = bytes.split_first_chunk()?;
        let (HANDSHAKE, size @ 1..) = parse_header(header)? else { return None };
        let part;
        (part, bytes) = body.split_at_checked(size.min(MESSAGE_START - filled))?;
        start[filled..][..part.len()].copy_from_slice(part);
        filled += part.len();
    }
    Some(start)
}

/// A record's content type and the size of its body.
pub fn parse_header(header: &[u8; RECORD_HEADER]) -> Option<(u8, usize)> {
    let &[kind @ CHANGE_CIPHER_SPEC..=HEARTBEAT, 3, 0..=4, high, low] = header else { return None };
    let size = usize::from(u16::from_be_bytes([high, low]));
    (size <= (1 << 14) + 2048).then_some((kind, size))
}
