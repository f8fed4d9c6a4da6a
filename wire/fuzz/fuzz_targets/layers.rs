//! Any bytes within and around well-formed headers, so that every layer is reached without seeds.
//!
//! A frame is five bytes, then its content: a link; a tunnel; how to fragment the tunnel's packet;
//! a byte of the frame to damage, and the bits to flip in it. Frames are separated by 0xfe 0xfe.

#![no_main]

#[allow(dead_code)]
#[path = "../../dissect/tests/dissect/wrapping.rs"]
mod wrapping;

use libfuzzer_sys::fuzz_target;
use pqtap_dissect::capture::Frame;
use pqtap_dissect::{DecodeAs, Dissector, Tunnel};
use wrapping::{LINKS, TUNNELS, fragments, ip};

fuzz_target!(|input: &[u8]| {
    let mut dissector = Dissector::default();
    // The content can be UDP to these ports, or to another, where the tunnel is guessed.
    let tunnels =
        [Tunnel::Vxlan, Tunnel::Tzsp, Tunnel::Gtp, Tunnel::Geneve, Tunnel::Gre, Tunnel::Capwap, Tunnel::Mpls];
    let named: Vec<_> = (0..).zip(tunnels).map(|(port, tunnel)| DecodeAs { port, tunnel }).collect();
    dissector.decode_as(&named);
    let mut rest = &input[..input.len().min(4096)];
    while let Some((&[link, tunnel, step, place, bits], content)) = rest.split_first_chunk() {
        let end = content.windows(2).position(|pair| pair == [0xfe; 2]).unwrap_or(content.len());
        rest = content.get(end + 2..).unwrap_or_default();
        let Some((&protocol, payload)) = content[..end].split_first() else { continue };
        let (_, link, wrap) = LINKS[usize::from(link) % LINKS.len()];
        let packet = TUNNELS[usize::from(tunnel) % TUNNELS.len()].1(&ip(protocol, payload));
        for part in fragments(&packet, tunnel.into(), 8 * (256 - usize::from(step))) {
            let mut data = wrap(&part);
            let place = usize::from(place) % data.len();
            data[place] ^= bits;
            // Whole, cut at the damage, and the content alone under that link type.
            for (data, missing) in [(&data[..], 0), (&data[..place], data.len() - place), (payload, 0)] {
                dissector.push(&Frame { time: i64::from(bits) << 24, link, data, missing });
            }
        }
    }
    let (rows, counts) = dissector.finish();
    assert!(rows.len() as u64 <= counts.handshakes);
});
