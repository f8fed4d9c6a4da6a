//! TLS records with true headers and sizes. What would be random or encrypted is filler.

pub const CHANGE_CIPHER_SPEC: &[u8] = &[20, 3, 3, 0, 1, 1];
pub const PLAIN_ALERT: &[u8] = &[21, 3, 3, 0, 2, 2, 40];

pub const GROUP: u16 = 0x11ec;
pub const SHA256: u16 = 0x1301;
pub const SHA384: u16 = 0x1302;

/// Plaintext sizes. Finished is that of `SHA256`.
pub const FINISHED: usize = 36;
pub const ALERT: usize = 2;
pub const END_OF_EARLY_DATA: usize = 4;
pub const FULL_RECORD: usize = 1 << 14;

pub const TLS13: &[u8] = &[0, 43, 0, 2, 3, 4];
pub const PRE_SHARED_KEY: &[u8] = &[0, 41, 0, 2, 0, 0];
pub const ECH: &[u8] = &[0xfe, 0x0d, 0, 1, 0];
pub const EARLY_DATA: &[u8] = &[0, 42, 0, 0];

pub fn client_hello(share: usize) -> Vec<u8> {
    records(22, &client_hello_message(share, &[]), FULL_RECORD)
}

pub fn client_hello_message(share: usize, extension: &[u8]) -> Vec<u8> {
    let shares = [&[0, 51][..], &vector(&vector(&key_share(share)))].concat();
    let extensions = vector(&[&shares, extension].concat());
    message(
        1,
        &[&[3, 3][..], &[0xc1; 32], &[0], &vector(&SHA256.to_be_bytes()), &[1, 0], &extensions].concat(),
    )
}

pub fn server_hello(share: usize) -> Vec<u8> {
    server_hello_with(SHA256, share, TLS13)
}

pub fn server_hello_with(cipher: u16, share: usize, extensions: &[u8]) -> Vec<u8> {
    reply([0x5e; 32], cipher, &[extensions, &[0, 51], &vector(&key_share(share))].concat())
}

pub fn hello_retry_request() -> Vec<u8> {
    let random =
        [0xcf21ad74e59a6111be1d8c021e65b891_u128, 0xc2a211167abb8c5e079e09e2c8a8339c].map(u128::to_be_bytes);
    let extensions = [TLS13, &[0, 51, 0, 2], &GROUP.to_be_bytes()].concat();
    reply(random.as_flattened().try_into().unwrap(), SHA256, &extensions)
}

/// Each message in records of its own, as OpenSSL sends them.
pub fn encrypted(sizes: &[usize]) -> Vec<u8> {
    // Filler that looks like the header of a Finished record, to trap whoever guesses.
    let filler = |size| [23, 3, 3, 0, 53].into_iter().cycle().take(size + 17).collect::<Vec<u8>>();
    let parts = sizes
        .iter()
        .flat_map(|size| (0..*size).step_by(FULL_RECORD).map(move |at| (size - at).min(FULL_RECORD)));
    parts.flat_map(|size| records(23, &filler(size), usize::MAX)).collect()
}

pub fn records(kind: u8, content: &[u8], largest: usize) -> Vec<u8> {
    content.chunks(largest).flat_map(|chunk| [&[kind, 3, 3][..], &vector(chunk)].concat()).collect()
}

fn reply(random: [u8; 32], cipher: u16, extensions: &[u8]) -> Vec<u8> {
    let body = [&[3, 3][..], &random, &[0], &cipher.to_be_bytes(), &[0], &vector(extensions)].concat();
    records(22, &message(2, &body), FULL_RECORD)
}

fn key_share(size: usize) -> Vec<u8> {
    [&GROUP.to_be_bytes()[..], &vector(&vec![0x4b; size])].concat()
}

pub fn message(kind: u8, body: &[u8]) -> Vec<u8> {
    [&[kind], &(body.len() as u32).to_be_bytes()[1..], body].concat()
}

fn vector(content: &[u8]) -> Vec<u8> {
    [&u16::try_from(content.len()).unwrap().to_be_bytes(), content].concat()
}
