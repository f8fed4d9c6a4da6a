"""Words for the frames that the dissector passed over, whose reasons it gives as `kind` or `kind number`."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice

_MOST_LISTED = 12
_KINDS = {
    "quic": "QUIC packets without a ClientHello before them",
    "quic_version": "QUIC packets of version",
    "tzsp": "TZSP packets of encapsulation",
    "fragment": "fragments that could not be joined",
    "encrypted": "encrypted 802.11 or CAPWAP frames",
    "signalling": "control frames of a link or a tunnel",
    "llc": "802.2 LLC frames",
    "bad_headers": "packets with cut or malformed headers",
    "too_deep": "packets with more than 32 headers",
    "link_type": "frames of link type",
    "ethertype": "frames of ethertype",
    "protocol": "packets of IP protocol",
    "ppp_protocol": "frames of PPP protocol",
}
_NAMES = {
    "link_type": {"6": "Token Ring", "10": "FDDI", "117": "pflog", "197": "ERF", "252": "exported PDUs"}
    | {"253": "netlink", "258": "PKTAP"},
    "ethertype": {"0x0806": "ARP", "0x22eb": "ERSPAN", "0x8809": "LACP", "0x8847": "MPLS", "0x8863": "PPPoE"}
    | {"0x888e": "EAPOL", "0x88cc": "LLDP", "0x88e5": "MACsec", "0x88f7": "PTP", "0x894f": "NSH"},
    "protocol": {"1": "ICMP", "2": "IGMP", "17": "UDP", "47": "GRE", "50": "ESP", "58": "ICMPv6"}
    | {"89": "OSPF", "103": "PIM", "112": "VRRP", "115": "L2TP", "132": "SCTP"},
    "ppp_protocol": {"0x00fd": "MPPE", "0xc021": "LCP"},
}
_DECRYPTED = "Capture where they are decrypted."
# For those that may hide TLS, by reason or else by kind.
_REMEDIES = {
    "link_type": "If a header of N bytes precedes IP, cut it off: editcap -C N -L -T rawip FILE new.pcapng",
    "quic_version": "pqtap cannot read that version. Have the client use QUIC version 1 or 2.",
    "fragment": "Capture whole packets, and filter by host: a port filter keeps only the first fragment.",
    "encrypted": "Capture behind the access point or its controller, or decrypt 802.11 first (airdecap-ng).",
    "too_deep": "Cut off N bytes of outer headers: editcap -C N -L FILE new.pcapng",
    "protocol 50": _DECRYPTED,
    "ethertype 0x88e5": _DECRYPTED,
    "ppp_protocol 0x00fd": _DECRYPTED,
}


def listed(skipped: Mapping[str, int]) -> dict[str, int]:
    """The counts under their words, the commonest first."""
    ranked = Counter(skipped).most_common()
    counts = {_words(reason): count for reason, count in ranked[:_MOST_LISTED]}
    if rest := ranked[_MOST_LISTED:]:
        counts[f"frames of {len(rest):,} rarer kinds"] = sum(count for _, count in rest)
    return counts


def warnings(skipped: Mapping[str, int]) -> Iterator[str]:
    """What to do about those that may hide TLS."""
    found = (
        f"{count:,} {_words(reason)} were passed over, so rows may be missing. {remedy}"
        for reason, count in Counter(skipped).most_common()
        if (remedy := _REMEDIES.get(reason) or _REMEDIES.get(reason.partition(" ")[0]))
    )
    return islice(found, _MOST_LISTED)


def _words(reason: str) -> str:
    kind, _, number = reason.partition(" ")
    name = _quic_name(int(number, 16)) if kind == "quic_version" else _NAMES.get(kind, {}).get(number)
    return " ".join(filter(None, [_KINDS[kind], number, name and f"({name})"]))


def _quic_name(version: int) -> str | None:
    if version >> 8 == 0xFF0000:
        return f"draft {version & 0xFF}"
    if re.fullmatch(rb"Q0\d\d", letters := version.to_bytes(4)):
        return f"Google's {letters.decode()}, which has no TLS"
    return "reserved to force Version Negotiation" if version & 0x0F0F0F0F == 0x0A0A0A0A else None
