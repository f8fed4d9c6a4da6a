//! Files that are not read, by how they begin, and how to make them readable.

const CONVERT: &str = "Convert it first: editcap -F pcapng FILE new.pcapng";

const FORMATS: [(&[u8], &str, &str); 17] = [
    (b"\xfd7zXZ\0", "compressed with xz", "Unpack it: xzcat FILE | pqtap analyze -"),
    (b"BZh", "compressed with bzip2", "Unpack it: bzcat FILE | pqtap analyze -"),
    (b"\x04\x22\x4d\x18", "compressed with lz4", "Unpack it: lz4cat FILE | pqtap analyze -"),
    (b"\x1f\x8b", "compressed twice", "Unpack it once: zstdcat FILE | pqtap analyze -"),
    (b"PK\x03\x04", "a zip archive", "Unpack it first: unzip FILE"),
    (b"7z\xbc\xaf", "a 7-Zip archive", "Unpack it first: 7z x FILE"),
    (b"snoop\0\0\0", "in snoop's format", CONVERT),
    (b"GMBU", "in Network Monitor's format", CONVERT),
    (b"RTSS", "in Network Monitor's format", CONVERT),
    (b"XCP\0", "in NetXRay's format", CONVERT),
    (b"TRSNIFF data", "in Sniffer's format", CONVERT),
    (b"\x7fver", "in OmniPeek's format", CONVERT),
    (b"ObserverPktBuffer", "in Observer's format", CONVERT),
    (b"iptrace ", "in AIX iptrace's format", CONVERT),
    (b"\x05VNF", "in Visual Networks' format", CONVERT),
    (b"\x34\xcd\xb2\xa1", "in the format of a modified tcpdump", CONVERT),
    (b"\xa1\xb2\xcd\x34", "in the format of a modified tcpdump", CONVERT),
];

/// Words for the user about a file that starts with `bytes`.
pub fn advice(bytes: &[u8]) -> Option<String> {
    if bytes.get(257..262) == Some(b"ustar") {
        return Some("it is a tar archive. Unpack it first: tar -xf FILE".to_owned());
    }
    let (_, name, remedy) = FORMATS.iter().find(|(magic, ..)| bytes.starts_with(magic))?;
    Some(format!("it is {name}. {remedy}"))
}
