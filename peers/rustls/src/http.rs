//! The HTTP exchange that follows a handshake when a page is asked for.

use std::io::{self, BufRead, Read};

const LONGEST_HEAD: u64 = 1 << 16;

/// The host as HTTP spells it: an IPv6 address has brackets.
pub fn authority(host: &str) -> String {
    if host.contains(':') { format!("[{host}]") } else { host.to_owned() }
}

pub fn request(host: &str) -> String {
    format!("GET / HTTP/1.1\r\nHost: {}\r\nConnection: close\r\n\r\n", authority(host))
}

/// A server that was told to close would do so before Finished, and issue no ticket.
pub fn early_request(host: &str) -> String {
    format!("GET / HTTP/1.1\r\nHost: {}\r\n\r\n", authority(host))
}

pub fn response(page_bytes: u64) -> Vec<u8> {
    let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {page_bytes}\r\nConnection: close\r\n\r\n");
    head.bytes().chain((0..page_bytes).map(|_| b'x')).collect()
}

/// Whether it ends with the empty line.
pub fn is_whole_head(head: &[u8]) -> bool {
    head.ends_with(b"\r\n\r\n") || head.ends_with(b"\n\n")
}

fn read_head(stream: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let (mut head, mut stream) = (Vec::new(), stream.take(LONGEST_HEAD));
    while !is_whole_head(&head) {
        if stream.read_until(b'\n', &mut head)? == 0 {
            return Err(io::Error::other("the HTTP header did not end"));
        }
    }
    Ok(head)
}

/// Reads a response, and checks its status and the size of its body.
pub fn read_page(stream: &mut impl BufRead, page_bytes: u64) -> io::Result<()> {
    let (head, mut headers) = (read_head(stream)?, [httparse::EMPTY_HEADER; 128]);
    let mut response = httparse::Response::new(&mut headers);
    if response.parse(&head).is_err() || response.code != Some(200) {
        let line = String::from_utf8_lossy(&head).lines().next().unwrap_or("").to_owned();
        return Err(io::Error::other(format!("the server answered {line:.60}")));
    }
    let value = |name: &str| {
        let header = response.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name))?;
        Some(String::from_utf8_lossy(header.value).trim().to_lowercase())
    };
    let size = if value("transfer-encoding").is_some_and(|codings| codings.contains("chunked")) {
        read_chunks(stream)?
    } else {
        skip(stream, value("content-length").and_then(|length| length.parse().ok()).unwrap_or(u64::MAX))?
    };
    if size == page_bytes {
        Ok(())
    } else {
        Err(io::Error::other(format!("the page has {size} bytes, not {page_bytes}")))
    }
}

fn read_chunks(stream: &mut impl BufRead) -> io::Result<u64> {
    let mut total = 0;
    loop {
        let mut line = Vec::new();
        stream.read_until(b'\n', &mut line)?;
        let Ok(httparse::Status::Complete((_, size))) = httparse::parse_chunk_size(&line) else {
            return Err(io::Error::other("a chunk of the page has no size"));
        };
        if size == 0 {
            return Ok(total);
        }
        total += skip(stream, size)?;
        stream.read_until(b'\n', &mut line)?;
    }
}

fn skip(stream: &mut impl Read, bytes: u64) -> io::Result<u64> {
    io::copy(&mut stream.take(bytes), &mut io::sink())
}
