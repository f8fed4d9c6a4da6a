//! File formats, compression, trailers and damage.

use std::io::{Cursor, Write};

use pqtap_dissect::capture::{Merged, Reader, Report};

use crate::script::{Packet, RAW_IP, plain_packets};

const SECOND: i64 = 1_000_000_000;

/// Writes fields in one byte order.
#[derive(Clone, Copy)]
pub struct Writer {
    big: bool,
}

pub const LITTLE: Writer = Writer { big: false };
const BIG: Writer = Writer { big: true };

impl Writer {
    fn field(self, value: u64, size: usize) -> Vec<u8> {
        if self.big { value.to_be_bytes()[8 - size..].to_vec() } else { value.to_le_bytes()[..size].to_vec() }
    }

    fn words(self, words: &[u64]) -> Vec<u8> {
        words.iter().flat_map(|word| self.field(*word, 4)).collect()
    }

    fn pcap(self, tick_ns: i64, packets: &[Packet]) -> Vec<u8> {
        let magic = if tick_ns == 1 { 0xa1b2_3c4d } else { 0xa1b2_c3d4 };
        let mut file = [self.field(magic, 4), self.field(2, 2), self.field(4, 2)].concat();
        file.extend(self.words(&[0, 0, 65_535, RAW_IP.into()]));
        for (time, data) in packets {
            let size = data.len() as u64;
            file.extend(self.words(&[(time / SECOND) as u64, (time % SECOND / tick_ns) as u64, size, size]));
            file.extend(data);
        }
        file
    }

    fn block(self, kind: u64, mut body: Vec<u8>) -> Vec<u8> {
        body.resize(body.len().next_multiple_of(4), 0);
        let size = body.len() as u64 + 12;
        [self.words(&[kind, size]), body, self.words(&[size])].concat()
    }

    fn section(self) -> Vec<u8> {
        self.block(
            0x0a0d_0d0a,
            [self.field(0x1a2b_3c4d, 4), self.field(1, 2), vec![0, 0], vec![0xff; 8]].concat(),
        )
    }

    fn interface(self, link: u64, resolution: u8, offset: u64) -> Vec<u8> {
        let resolution = [self.field(9, 2), self.field(1, 2), vec![resolution, 0, 0, 0]].concat();
        let offset = [self.field(14, 2), self.field(8, 2), self.field(offset, 8)].concat();
        self.block(1, [self.field(link, 2), vec![0; 6], resolution, offset].concat())
    }

    fn packet(self, interface: u64, ticks: u64) -> Vec<u8> {
        self.packet_of(interface, ticks, &[1, 2, 3])
    }

    fn packet_of(self, interface: u64, ticks: u64, data: &[u8]) -> Vec<u8> {
        let size = data.len() as u64;
        self.block(
            6,
            [&self.words(&[interface, ticks >> 32, ticks & 0xffff_ffff, size, size]), data].concat(),
        )
    }

    /// A pcapng file of frames that each have their own link type.
    pub fn pcapng(self, frames: &[(u16, Vec<u8>)]) -> Vec<u8> {
        let blocks = (0..).zip(frames).flat_map(|(index, (link, data))| {
            [self.interface((*link).into(), 9, 0), self.packet_of(index, index, data)].concat()
        });
        self.section().into_iter().chain(blocks).collect()
    }
}

/// A handshake in the first seconds of a clock, at times that microseconds cannot hold.
fn packets() -> Vec<Packet> {
    plain_packets().into_iter().map(|(time, data)| (time * 100_000_007 + 321, data)).collect()
}

fn reader(file: &[u8]) -> Reader {
    Reader::new(Cursor::new(file.to_vec())).unwrap()
}

fn read(file: &[u8]) -> (Vec<Packet>, Report) {
    let mut reader = reader(file);
    let packets = std::iter::from_fn(|| Some((reader.advance()?, reader.frame().data.to_vec()))).collect();
    (packets, reader.report().clone())
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

#[test]
fn pcap_is_read_in_both_byte_orders_and_both_resolutions() {
    for (writer, tick) in [(LITTLE, 1), (LITTLE, 1000), (BIG, 1), (BIG, 1000)] {
        let expected: Vec<_> = packets().into_iter().map(|(time, data)| (time / tick * tick, data)).collect();
        let (read, report) = read(&writer.pcap(tick, &packets()));
        assert_eq!((read, report.damage, report.trailers), (expected, None, false));
    }
}

#[test]
fn each_pcapng_section_and_interface_has_its_own_order_link_type_and_clock() {
    let file = [
        [LITTLE.section(), LITTLE.interface(1, 9, 0), LITTLE.interface(101, 3, 0)].concat(),
        [LITTLE.packet(1, 7), LITTLE.block(0xbad, vec![0; 500_000]), LITTLE.packet(0, 1 << 40)].concat(),
        [BIG.section(), BIG.interface(113, 0x80 | 10, 100), BIG.block(3, vec![0; 8]), BIG.packet(0, 512)]
            .concat(),
    ];
    let mut reader = reader(&file.concat());
    let frames: Vec<_> = std::iter::from_fn(|| Some((reader.advance()?, reader.frame().link))).collect();
    assert_eq!(frames, [(7_000_000, 101), (1 << 40, 1), (100 * SECOND + SECOND / 2, 113)]);
    assert_eq!((reader.report().untimed, &reader.report().damage), (1, &None));
}

#[test]
fn compression_is_told_by_content_and_may_come_in_several_members() {
    let file = LITTLE.pcap(1, &packets());
    for compress in [gzip, zstd] {
        assert_eq!(read(&[compress(&file[..100]), compress(&file[100..])].concat()).0, packets());
    }
}

#[test]
fn a_damaged_tail_costs_only_the_tail() {
    let (file, last) = (LITTLE.pcap(1, &packets()[..7]), &LITTLE.pcap(1, &packets()[7..])[24..]);
    let damaged = [
        ([&file, &last[..10]].concat(), "within a packet"),
        ([&file, &last[..30]].concat(), "within a packet"),
        ([&file, &[0; 5000][..]].concat(), "zeros"),
        ([&file, &[0xee; 5000][..]].concat(), "no sense"),
        ([&zstd(&file), &zstd(last)[..12]].concat(), "cannot be read"),
        ([&gzip(&file), &gzip(last)[..12]].concat(), "cannot be read"),
    ];
    for (file, words) in damaged {
        let (read, report) = read(&file);
        assert_eq!(read, packets()[..7]);
        assert!(report.damage.as_ref().is_some_and(|damage| damage.contains(words)), "{:?}", report.damage);
    }
}

#[test]
fn moonsniff_trailers_give_the_nanoseconds_whatever_the_records_origin() {
    for origin in [0, 1_700_000_000 * SECOND] {
        let stamp = |time: i64| LITTLE.words(&[(time % SECOND) as u64, (time / SECOND) as u64]);
        let stamped: Vec<_> =
            packets().into_iter().map(|(time, data)| (origin + time, [data, stamp(time)].concat())).collect();
        let (read, report) = read(&LITTLE.pcap(1000, &stamped));
        assert_eq!((read, report.trailers), (packets(), true));
    }
}

#[test]
fn padding_is_not_taken_for_a_trailer() {
    for padding in [[0; 8], [1; 8], [0xff; 8]] {
        let padded: Vec<_> =
            packets().into_iter().map(|(time, data)| (time, [&data[..], &padding].concat())).collect();
        assert_eq!(read(&LITTLE.pcap(1, &padded)).0, padded);
    }
}

#[test]
fn a_file_for_each_direction_merges_into_one_on_a_common_clock() {
    let (up, down): (Vec<_>, Vec<_>) = packets().into_iter().partition(|(_, data)| data[15] == 1);
    let ahead: Vec<_> = down.into_iter().map(|(time, data)| (time + SECOND, data)).collect();
    let readers = [&ahead[..], &[], &up].map(|packets| reader(&LITTLE.pcap(1, packets)));
    let mut merged = Merged::new(readers.into(), |index, time| if index == 0 { time - SECOND } else { time });
    let frames = std::iter::from_fn(|| merged.next_frame().map(|frame| (frame.time, frame.data.to_vec())));
    assert_eq!(frames.collect::<Vec<_>>(), packets());
}

#[test]
fn secrets_are_found_wherever_they_stand() {
    let secrets =
        |log: &[u8]| LITTLE.block(10, [&LITTLE.words(&[0x544c_534b, log.len() as u64]), log].concat());
    let filler = LITTLE.block(0xbad, vec![0; 12 << 20]);
    let start = [LITTLE.section(), LITTLE.interface(1, 9, 0), LITTLE.packet(0, 1), secrets(b"near")];
    let file = [start.concat(), filler.repeat(3), secrets(b"far"), LITTLE.packet(0, 2)].concat();
    let mut found = Vec::new();
    reader(&file).all_secrets(|log| found.extend_from_slice(log));
    assert_eq!(found, b"near\nfar\n");

    let (mut stream, mut found) = (reader(&file), Vec::new());
    stream.first_secrets(|log| found.extend_from_slice(log));
    assert_eq!(found, b"near");
    let mut frames = Merged::new(vec![stream], |_, time| time);
    while frames.next_with_secrets(|log| found.extend_from_slice(log)).is_some() {}
    let report = frames.readers()[0].report();
    assert_eq!((&found[..], report.packets, report.late_secrets), (&b"nearfar\n"[..], 2, 1));
}
