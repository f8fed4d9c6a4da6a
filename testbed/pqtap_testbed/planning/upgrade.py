"""Plans of release 0.2, whose peers read a user's certificates as they were saved."""

import ipaddress
from contextlib import suppress
from datetime import datetime

from pqtap_testbed.certificates import OwnChain, pem
from pqtap_testbed.planning.plan import Entry, HandshakePlan


def normalise_certificates(plan: HandshakePlan) -> list[str]:
    """Keep later runs apart from those that may have measured something else. Returns what to tell."""
    notes = []
    for index, entry in enumerate(plan.entries):
        if (own := entry.own_chain) and own.traits is None:
            reason = _why_unlike(entry, own, plan.created_at)
            upgraded = own.model_copy(update={"traits": (), "pools_apart": reason is not None})
            plan.entries[index] = entry.model_copy(update={"own_chain": upgraded})
            if reason:
                notes.append(
                    f"runs of {entry} from before the upgrade are not pooled with later ones: {reason}"
                )
    return notes


def _why_unlike(entry: Entry, own: OwnChain, planned_at: datetime) -> str | None:
    parsed = own.load()
    chain, key, roots = parsed.sources
    if entry.pair.needs_key_pair and parsed.with_key_pair().key != parsed.key:
        return f"OpenSSL signed with the key in {key}, in place of liboqs"
    # Servers send the names of their roots, and a program loads them for each connection.
    roots_matter = entry.configuration.auth == "mutual" or entry.pair.client.file is not None
    relevant = (chain, *[roots] * roots_matter, *[key] * entry.pair.needs_key_pair)
    if any(file.stat().st_mtime > planned_at.timestamp() for file in relevant):
        return f"the files in {own.folder} have been saved again since the campaign began"
    if not pem.is_strict(chain):
        return f"a peer may have passed over a certificate in {chain}"
    if roots_matter and len(pem.read(roots)) > 1:
        return f"the peers had all of {roots}, and now have the chain's root alone"
    with suppress(ValueError):
        return f"clients no longer send the address {ipaddress.ip_address(own.host)} as a server name"
    return None
