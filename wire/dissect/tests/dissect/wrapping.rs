//! Every header that can precede an IP packet, written out byte by byte.

pub const ETHERNET: u16 = 1;
pub const MACS: &[u8] = &[2; 12];
const SNAP: &[u8] = &[0xaa, 0xaa, 3, 0, 0, 0];

/// Takes an IPv4 packet.
pub type Wrap = fn(&[u8]) -> Vec<u8>;

/// Each with its link type. They give a frame.
pub const LINKS: &[(&str, u16, Wrap)] = &[
    ("raw", 228, <[u8]>::to_vec),
    ("Ethernet", ETHERNET, ethernet),
    ("padding", ETHERNET, |packet| [&ethernet(packet)[..], &[0; 10]].concat()),
    ("VLAN", ETHERNET, |packet| tagged(&[0x81, 0, 0, 5], packet)),
    ("QinQ", ETHERNET, |packet| tagged(&[0x88, 0xa8, 0, 5, 0x81, 0, 0, 6], packet)),
    ("Cisco's metadata", ETHERNET, |packet| tagged(&[0x89, 0x09, 1, 1, 0, 1, 0, 7], packet)),
    ("VN-Tag", ETHERNET, |packet| tagged(&[0x89, 0x26, 0, 1, 0, 2], packet)),
    ("E-Tag", ETHERNET, |packet| tagged(&[0x89, 0x3f, 0, 0, 0, 1, 0, 0], packet)),
    ("backbone", ETHERNET, |packet| [MACS, &[0x88, 0xe7, 0, 0, 0, 9], &ethernet(packet)].concat()),
    ("MPLS", ETHERNET, |packet| [MACS, &[0x88, 0x47, 0, 1, 0, 64], LAST_LABEL, packet].concat()),
    ("pseudowire", ETHERNET, |packet| [MACS, &[0x88, 0x47], LAST_LABEL, &[0; 4], &ethernet(packet)].concat()),
    ("PPPoE", ETHERNET, |packet| {
        [MACS, &[0x88, 0x64, 0x11, 0, 0, 1], &size(2, packet), &[0, 0x21], packet].concat()
    }),
    ("NULL", 0, |packet| [&[2, 0, 0, 0], packet].concat()),
    ("LOOP", 108, |packet| [&[0, 0, 0, 2], packet].concat()),
    ("PPP", 9, |packet| [&[0xff, 3, 0, 0x21], packet].concat()),
    ("short PPP", 9, |packet| [&[0x21], packet].concat()),
    ("Cisco HDLC", 104, |packet| [&[0x0f, 0, 8, 0], packet].concat()),
    ("cooked", 113, |packet| [&[0, 0, 0, 1, 0, 6][..], &[2; 8], &[8, 0], packet].concat()),
    ("cooked 2", 276, |packet| [&[8, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0, 6][..], &[2; 8], packet].concat()),
    ("NFLOG", 239, |packet| {
        let [high, low] = size(4, packet);
        let padding = &[0; 3][..packet.len().next_multiple_of(4) - packet.len()];
        [&[2, 0, 0, 0, 5, 0, 10, 0, 0, 0, 0, 0, low, high, 9, 0], packet, padding].concat()
    }),
    ("mPacket", 274, |packet| [&[0x55; 7][..], &[0xd5], &with_checksum(&ethernet(packet))].concat()),
    ("preemptable", 274, |packet| [&[0x55; 7][..], &[0xe6], &with_checksum(&ethernet(packet))].concat()),
    ("802.11", 105, wifi),
    ("802.11 mesh", 105, |packet| {
        [&[0x88, 3, 0, 0][..], &[2; 18], &[0, 0], &[2; 6], &[0, 0], &snap(packet)].concat()
    }),
    ("A-MSDU", 105, |packet| {
        let first = [MACS, &[0, 37], SNAP, &[8, 6, 0, 1, 8, 0, 6, 4, 0, 1], &[2; 21], &[0]].concat();
        let header = [&[0x88, 1, 0, 0][..], &[2; 18], &[0, 0, 0x80, 0]].concat();
        [&header, &first, MACS, &size(8, packet), &snap(packet)].concat()
    }),
    ("radiotap", 127, |packet| {
        [&[0, 0, 17, 0, 3, 0, 0, 0][..], &[7; 8], &[0x10], &with_checksum(&wifi(packet))].concat()
    }),
    ("Prism", 119, |packet| [&[0x44, 0, 0, 0, 144, 0, 0, 0][..], &[0; 136], &wifi(packet)].concat()),
    ("AVS", 163, |packet| [&[0x80, 0x21, 0x10, 1, 0, 0, 0, 64][..], &[0; 56], &wifi(packet)].concat()),
    ("PPI", 192, |packet| [&[0, 0, 8, 0, 105, 0, 0, 0][..], &wifi(packet)].concat()),
];

/// They give another IPv4 packet.
pub const TUNNELS: &[(&str, Wrap)] = &[
    ("IP in IP", |packet| ip(4, packet)),
    ("IPv4 in IPv6", |packet| {
        ip(41, &[&[0x60, 0, 0, 0][..], &size(0, packet), &[4, 64], &[0x20; 32], packet].concat())
    }),
    ("EtherIP", |packet| ip(97, &[&[0x30, 0][..], &ethernet(packet)].concat())),
    ("GRE", |packet| ip(47, &[&[0, 0, 8, 0], packet].concat())),
    ("GRE with all fields", |packet| ip(47, &[&[0xb0, 0, 8, 0][..], &[0; 12], packet].concat())),
    ("NVGRE", |packet| ip(47, &[&[0x20, 0, 0x65, 0x58, 0, 0, 1, 0][..], &ethernet(packet)].concat())),
    ("PPTP", |packet| {
        ip(47, &[&[0x30, 0x81, 0x88, 0x0b][..], &size(2, packet), &[1; 10], &[0, 0x21], packet].concat())
    }),
    ("GRE in UDP", |packet| udp(4754, &[&[0, 0, 8, 0], packet].concat())),
    ("ERSPAN I", |packet| ip(47, &[&[0, 0, 0x88, 0xbe][..], &ethernet(packet)].concat())),
    ("ERSPAN II", |packet| {
        ip(47, &[&[0x10, 0, 0x88, 0xbe, 0, 0, 0, 1, 0x10][..], &[0; 7], &ethernet(packet)].concat())
    }),
    ("ERSPAN III", |packet| {
        ip(47, &[&[0x10, 0, 0x22, 0xeb, 0, 0, 0, 1, 0x20][..], &[0; 11], &ethernet(packet)].concat())
    }),
    ("ERSPAN III with a subheader", |packet| {
        ip(47, &[&[0, 0, 0x22, 0xeb, 0x20][..], &[0; 10], &[1, 4], &[0; 7], &ethernet(packet)].concat())
    }),
    ("MPLS in GRE", |packet| ip(47, &[&[0, 0, 0x88, 0x47], LAST_LABEL, packet].concat())),
    ("MPLS in IP", |packet| ip(137, &[LAST_LABEL, packet].concat())),
    ("MPLS in UDP", |packet| udp(6635, &[LAST_LABEL, packet].concat())),
    ("VXLAN", |packet| udp(4789, &[&[8, 0, 0, 0, 0, 0, 1, 0][..], &ethernet(packet)].concat())),
    ("Geneve", |packet| {
        udp(6081, &[&[1, 0, 0x65, 0x58, 0, 0, 1, 0, 9, 9, 9, 0][..], &ethernet(packet)].concat())
    }),
    ("IP in Geneve", |packet| udp(6081, &[&[0, 0, 8, 0, 0, 0, 1, 0], packet].concat())),
    ("GTP-U", |packet| udp(2152, &[&[0x30, 0xff][..], &size(0, packet), &[0, 0, 0, 1], packet].concat())),
    ("GTP-U of 5G", |packet| {
        udp(
            2152,
            &[&[0x34, 0xff][..], &size(8, packet), &[0, 0, 0, 1, 0, 0, 0, 0x85, 1, 0x10, 9, 0], packet]
                .concat(),
        )
    }),
    ("TZSP", |packet| udp(37008, &[&[1, 0, 0, 1, 1][..], &ethernet(packet)].concat())),
    ("802.11 in TZSP with tags", |packet| {
        udp(37008, &[&[1, 0, 0, 18, 0, 10, 1, 1, 41, 2, 1, 1, 1][..], &wifi(packet)].concat())
    }),
    ("CAPWAP", |packet| udp(5247, &[&[0, 0x10, 0x42, 0, 0, 0, 0, 0][..], &ethernet(packet)].concat())),
    ("802.11 in CAPWAP", |packet| udp(5247, &[&[0, 0x10, 0x43, 0, 0, 0, 0, 0][..], &wifi(packet)].concat())),
    ("802.11 in Cisco's CAPWAP", |packet| {
        udp(5247, &[&[0, 0x10, 0x43, 0, 0, 0, 0, 0, 1, 8][..], &wifi(packet)[2..]].concat())
    }),
];

const LAST_LABEL: &[u8] = &[0, 2, 1, 64];

pub fn ip(protocol: u8, payload: &[u8]) -> Vec<u8> {
    let rest = [0, 0, 0, 0, 64, protocol, 0, 0, 192, 0, 2, 1, 192, 0, 2, 2];
    [&[0x45, 0][..], &size(20, payload), &rest, payload].concat()
}

pub fn udp(port: u16, payload: &[u8]) -> Vec<u8> {
    ip(17, &[&[0xc0, 0][..], &port.to_be_bytes(), &size(8, payload), &[0, 0], payload].concat())
}

pub fn ethernet(packet: &[u8]) -> Vec<u8> {
    tagged(&[], packet)
}

/// A data frame to an access point.
pub fn wifi(packet: &[u8]) -> Vec<u8> {
    [&[8, 1, 0, 0][..], &[2; 18], &[0, 0], &snap(packet)].concat()
}

/// The IPv4 `packet` in fragments of so many bytes of payload, a multiple of 8.
pub fn fragments(packet: &[u8], id: u16, step: usize) -> Vec<Vec<u8>> {
    let (header, payload) = packet.split_at(20);
    let fragment = |(index, part): (usize, &[u8])| {
        let more = u16::from((index + 1) * step < payload.len()) << 13;
        let place = (more | (index * step / 8) as u16).to_be_bytes();
        [&header[..2], &size(20, part), &id.to_be_bytes(), &place, &header[8..], part].concat()
    };
    payload.chunks(step).enumerate().map(fragment).collect()
}

fn tagged(tags: &[u8], packet: &[u8]) -> Vec<u8> {
    [MACS, tags, &[8, 0], packet].concat()
}

fn snap(packet: &[u8]) -> Vec<u8> {
    [SNAP, &[8, 0], packet].concat()
}

fn with_checksum(frame: &[u8]) -> Vec<u8> {
    let mut crc = flate2::Crc::new();
    crc.update(frame);
    [frame, &crc.sum().to_le_bytes()].concat()
}

fn size(header: usize, payload: &[u8]) -> [u8; 2] {
    u16::try_from(header + payload.len()).unwrap().to_be_bytes()
}
