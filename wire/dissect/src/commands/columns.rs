//! The columns of a row, and how they are printed. `pqtap_model.observation` lists the same ones.

use std::fmt::Display;
use std::io::{self, Write};
use std::net::SocketAddr;

use super::groups::Groups;
use crate::Handshake;

pub type Column = (&'static str, for<'a> fn(&'a Handshake, &'a Groups) -> Cell<'a>);

/// So many are always printed.
const PLAIN: usize = 25;

/// The columns without `--extended`: the first ones, and `transport`.
pub fn plain() -> Vec<Column> {
    [&COLUMNS[..PLAIN], &COLUMNS[EXTENDED - 1..EXTENDED]].concat()
}

/// How many are printed with it. The others are for the judge and the summary, and come only in lines.
pub const EXTENDED: usize = 42;

pub const COLUMNS: [Column; 47] = [
    ("client", |row, _| Cell::End(row.client)),
    ("server", |row, _| Cell::End(row.server)),
    ("tls_version", |row, _| row.version.as_ref().map_or(Cell::Null, |version| Cell::Shown(version))),
    ("group_id", |row, _| number(row.group)),
    ("group_name", |row, groups| groups.name(row).map_or(Cell::Null, Cell::Text)),
    ("status", |row, _| Cell::Text(row.status.name())),
    ("hello_retry", |row, _| Cell::Flag(row.hello_retry)),
    ("resumed", |row, _| row.resumed.map_or(Cell::Null, Cell::Flag)),
    ("t_ch_ns", |row, _| Cell::Number(row.t_ch)),
    ("t_ch_end_ns", |row, _| number(row.t_ch_end)),
    ("t_sh_ns", |row, _| number(row.t_sh)),
    ("t_fin_ns", |row, _| number(row.t_fin)),
    ("fin_inferred", |row, _| Cell::Flag(row.fin_inferred)),
    ("ch_to_sh_ns", |row, _| since_hello(row, row.t_sh)),
    ("sh_to_fin_ns", |row, _| number(row.t_fin.zip(row.t_sh).map(|(fin, sh)| fin - sh))),
    ("total_ns", |row, _| since_hello(row, row.t_fin)),
    ("client_bytes", |row, _| number(row.from_client.map(|sent| sent.ip_bytes))),
    ("server_bytes", |row, _| number(row.from_server.map(|sent| sent.ip_bytes))),
    ("client_tls_bytes", |row, _| number(row.from_client.and_then(|sent| sent.tls_bytes))),
    ("server_tls_bytes", |row, _| number(row.from_server.and_then(|sent| sent.tls_bytes))),
    ("client_packets", |row, _| number(row.from_client.map(|sent| sent.packets))),
    ("server_packets", |row, _| number(row.from_server.map(|sent| sent.packets))),
    ("ch_packets", |row, _| number(row.from_client.map(|sent| sent.hello_packets))),
    ("server_pushes", |row, _| number(row.from_server.and_then(|sent| sent.pushes))),
    ("retransmissions", |row, _| {
        number(
            row.from_client
                .zip(row.from_server)
                .and_then(|(up, down)| Some(up.retransmissions? + down.retransmissions?)),
        )
    }),
    ("client_random", |row, _| row.client_random.map_or(Cell::Null, Cell::Hex)),
    ("client_share_bytes", |row, _| number(row.client_share_bytes)),
    ("server_share_bytes", |row, _| number(row.server_share_bytes)),
    ("cipher_id", |row, _| number(row.cipher)),
    ("tcp_rtt_ns", |row, _| number(row.tcp_rtt)),
    ("first_byte_ns", |row, _| since_hello(row, row.t_first_byte)),
    ("last_byte_ns", |row, _| since_hello(row, row.t_last_byte)),
    ("t_start_ns", |row, _| number(row.t_start)),
    ("connect_ns", |row, _| number(row.t_fin.zip(row.t_start).map(|(fin, start)| fin - start))),
    ("round_trips", |row, _| number(row.round_trips)),
    ("classical_fallback", |row, groups| groups.fell_back(row).map_or(Cell::Null, Cell::Flag)),
    ("server_name", |row, _| row.server_name.as_deref().map_or(Cell::Null, Cell::Text)),
    ("key_share_groups", |row, groups| groups.key_shares(row).map_or(Cell::Null, Cell::Joined)),
    ("quic_retry", |row, _| row.quic.map_or(Cell::Null, |quic| Cell::Flag(quic.retry))),
    ("amplification_waits", |row, _| number(row.quic.and_then(|quic| quic.amplification_waits))),
    ("window_waits", |row, _| number(row.quic.and_then(|quic| quic.window_waits))),
    ("transport", |row, _| Cell::Text(if row.quic.is_some() { "quic" } else { "tcp" })),
    ("quic_token", |row, _| row.quic.map_or(Cell::Null, |quic| Cell::Flag(quic.token))),
    ("decrypted", |row, _| Cell::Flag(row.decrypted)),
    ("early_data", |row, _| row.early_data.map_or(Cell::Null, |fate| Cell::Text(fate.name()))),
    ("offered_post_quantum", |row, groups| groups.offered_post_quantum(row).map_or(Cell::Null, Cell::Flag)),
    ("chose_post_quantum", |row, groups| groups.chose_post_quantum(row).map_or(Cell::Null, Cell::Flag)),
];

/// No cell holds a comma, a quote or a backslash, so none needs escaping.
pub enum Cell<'a> {
    Null,
    Flag(bool),
    Number(i64),
    Hex(u64),
    Text(&'a str),
    Joined(String),
    End(SocketAddr),
    Shown(&'a dyn Display),
}

impl Cell<'_> {
    pub fn write_csv(&self, out: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Null => Ok(()),
            Self::Flag(flag) => out.write_all(if *flag { b"true" } else { b"false" }),
            Self::Number(number) => out.write_all(itoa::Buffer::new().format(*number).as_bytes()),
            Self::Hex(number) => write!(out, "{number:016x}"),
            Self::Text(text) => out.write_all(text.as_bytes()),
            Self::Joined(text) => out.write_all(text.as_bytes()),
            // Much faster than by `Display`.
            Self::End(SocketAddr::V4(end)) => {
                for (octet, mark) in end.ip().octets().into_iter().zip(b"...:") {
                    out.write_all(itoa::Buffer::new().format(octet).as_bytes())?;
                    out.write_all(&[*mark])?;
                }
                out.write_all(itoa::Buffer::new().format(end.port()).as_bytes())
            }
            Self::End(end) => write!(out, "{end}"),
            Self::Shown(value) => write!(out, "{value}"),
        }
    }

    pub fn write_json(&self, out: &mut impl Write) -> io::Result<()> {
        match self {
            Self::Null => out.write_all(b"null"),
            Self::Flag(_) | Self::Number(_) => self.write_csv(out),
            Self::Hex(_) | Self::Text(_) | Self::Joined(_) | Self::End(_) | Self::Shown(_) => {
                out.write_all(b"\"")?;
                self.write_csv(out)?;
                out.write_all(b"\"")
            }
        }
    }
}

fn number(value: Option<impl Into<i64>>) -> Cell<'static> {
    value.map_or(Cell::Null, |value| Cell::Number(value.into()))
}

fn since_hello(row: &Handshake, time: Option<i64>) -> Cell<'static> {
    number(time.map(|time| time - row.t_ch))
}
