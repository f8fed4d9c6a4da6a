"""Made-up campaigns that between them supply every exhibit, for any list of pairs."""

import itertools
import random
from datetime import UTC, datetime, timedelta

from pqtap_eval.drawing.slices import BASELINE
from pqtap_model import catalogue
from pqtap_model.link import Link
from pqtap_model.manifest import Capture, Emulation, Headroom, Usage
from pqtap_model.outcomes import Observed, Tallied
from pqtap_testbed.planning.models import read_model
from pqtap_testbed.planning.pace import Pacing
from pqtap_testbed.planning.request import make_plan
from tests.analyze import handmade
from tests.db.folders import complete, failed, write_load, write_run, write_search
from tests.support.mixes import write_mix

HOSTILE = "<i>50%_o'x"
TWO = [("X25519", "rsa:2048"), ("kyber512", "rsa:2048")]
LIBRARIES = ["libcrypto", "kernel", "liboqs", "libssl", "libc", "endpoint", "unknown"]
OPERATIONS = [
    "signing",
    "verification",
    "key generation",
    "encapsulation",
    "certificate parsing",
    "network stack",
]
SIGS = {"ecdsa_p256": "ECDSA P-256", "rsa:2048": "RSA-2048", "mldsa44": "ML-DSA-44", "mldsa65": "ML-DSA-65"}
CHAINS = {"sig/sig": "no intermediate", "sig/sig/sig": "with intermediate"}
LINKS = {
    "none": "direct link",
    "delay 10ms": "20 ms RTT",
    "up delay 25ms rate 5mbit down delay 25ms rate 20mbit": "50 ms RTT, 5 Mbit/s up, 20 Mbit/s down",
}
DRIFT = (0.95, 1.05, 1, 0.98, 1, 1.02)


def authors_ms(sig, chain, link):
    """ML-DSA-65 with an intermediate takes a second round trip."""
    trips = 1 + ((sig, chain) == ("mldsa65", "sig/sig/sig"))
    return (list(SIGS).index(sig) + 1) / 2 + trips * Link.parse(link).rtt_ns / 1e6


def author(results):
    """Four signatures, two chains and three links, in six rounds whose drift all share."""
    for sig, chain, link, (index, drift) in itertools.product(SIGS, CHAINS, LINKS, enumerate(DRIFT, 1)):
        size = 1000 * (list(SIGS).index(sig) + 1) * chain.count("/")
        ms = authors_ms(sig, chain, link) * drift
        usage = {
            side: Usage(handshakes=2, cpu_user_ns=ns, cpu_system_ns=ns, peak_rss_bytes=1)
            for side, ns in {"client": 500_000, "server": 125 * size}.items()
        }
        write_run(
            results,
            [complete(ms, server_bytes=size)],
            campaign="author",
            factors={"kem": "X25519MLKEM768", "sig": sig, "chain": chain, "link": link},
            round=index,
            measured_ns=round(ms * 1e6),
            usage=usage,
        )


def cost(name, kind):
    """Milliseconds that depend only on the name."""
    return 10 ** random.Random(name).uniform(-0.8, 0.5) + catalogue.lookup(name, kind).output_bytes / 1500


def candidates(results, campaign, links=("delay 10ms",)):
    """ML-DSA-44 takes 1 ms and 2,420 bytes. Its modelled rivals take their signing time and their bytes."""
    swept = {"signature_bytes": [500, 2420, 9000], "sign": ["0.1ms", "5ms"]}
    models = read_model("mine", {"kind": "sig", "public_key_bytes": 900, "verify": "0.1ms", **swept})
    for link, (position, model) in itertools.product(links, enumerate([None, *models])):
        work = model.times_ns[0] / 1e6 + model.output_bytes / 1000 if model else 1 + 2.42
        for index, drift in enumerate(DRIFT, 1):
            write_run(
                results,
                [(work + Link.parse(link).rtt_ns / 1e6) * drift],
                campaign=campaign,
                factors={"sig": model.name if model else "mldsa44", "link": link},
                models=[model] if model else [],
                position=position,
                round=index,
            )


def measure(results, campaign, kem, sig, *, rounds=6, count=8, manifest=None, **factors):
    """Runs whose latency follows from algorithms, link, window and page."""
    noise = random.Random(f"{campaign}{kem}{sig}{factors}{manifest}")
    link = Link.parse(factors.get("link", "none"))
    models = {each.name: each for each in (manifest or {}).get("models", ())}
    key, signature = catalogue.lookup(kem, "kem"), models.get(sig) or catalogue.lookup(sig, "sig")
    mutual = factors.get("auth") == "mutual"
    certificate = signature.public_key_bytes + 2 * signature.output_bytes
    sizes = {
        "client_bytes": 650 + key.public_key_bytes + mutual * certificate,
        "server_bytes": 600 + key.output_bytes + certificate + factors.get("extra_bytes", 0),
    }
    trips = (sizes["server_bytes"] // (1448 * factors.get("initcwnd", 10)) + 1).bit_length()
    step = (2**trips - 1) * 1448 * factors.get("initcwnd", 10)
    signing = 1 if models else cost(sig, "sig")
    work = (cost(kem, "kem") + signing * (1 + mutual)) * (1.1 if factors.get("flush") == "buffered" else 1)
    is_quic = factors.get("transport") == "quic"
    travel = trips * link.rtt_ns / 1e6

    def handshake(level):
        total = travel + level * noise.lognormvariate(0, 0.05)
        waited = 1000 * (noise.random() * 100 < 3 * link.up.loss_percent)
        page = (
            {"last_byte_ns": round(total * 1e6 * factors["page_bytes"] ** 0.2)}
            if "page_bytes" in factors
            else {}
        )
        counts = {"server_packets": sizes["server_bytes"] // 1448 + 1, "client_packets": 2, "ch_packets": 1}
        tls = {f"{side}_tls_bytes": sizes[f"{side}_bytes"] - 200 for side in ("client", "server")}
        return complete(
            total,
            client_ns=round((total + 0.1 + waited) * 1e6),
            round_trips=trips,
            connect_ns=round(total * 1e6 + link.rtt_ns * (not is_quic)),
            amplification_waits=int(sizes["server_bytes"] > 7200) if is_quic else None,
            window_waits=trips - 1 if is_quic else None,
            **sizes,
            **page,
            **counts,
            **tls,
        )

    for index in range(1, rounds + 1):
        level = work * noise.gauss(1, 0.02)
        spent = {"server": signing, "client": cost(kem, "kem")}
        write_run(
            results,
            [handshake(level) for _ in range(count)],
            campaign=campaign,
            factors={"kem": kem, "sig": sig, **factors},
            round=index,
            started_at=datetime(2025, 1, 1, tzinfo=UTC) + timedelta(minutes=index),
            measured_ns=round(count * (travel + level + 0.2) * 1e6 * (1 + float(link.up.loss_percent))),
            capture=Capture(backend="kernel", stamps="software", packets=1, dropped=0),
            emulation=Emulation(emulator="relay" if link.emulated else "none"),
            headroom=Headroom(bytes=step - sizes["server_bytes"], windows=trips),
            usage={
                side: Usage(handshakes=1, cpu_user_ns=round(ms * 1e6), cpu_system_ns=10**5, peak_rss_bytes=1)
                for side, ms in spent.items()
            },
            **manifest or {},
        )


def profile(results, campaign, kem, sig):
    noise = random.Random(kem + sig)

    def divided(column, parts):
        for side in ("client", "server"):
            weights = [noise.random() / (index + 1) for index in range(len(parts))]
            for part, weight in zip(parts, weights, strict=True):
                share = weight / sum(weights)
                yield {
                    "side": side,
                    column: part,
                    "share": share,
                    "cpu_ns": round(share * 10**9),
                    "samples": 9,
                }

    window = {"handshakes": 800, "cpu_ns": 10**9, "scope": "process", "user_only": False}
    tables = {
        "cpu_windows": [{"side": side, **window} for side in ("client", "server")],
        "cpu_libraries": list(divided("library", LIBRARIES)),
        "cpu_operations": list(divided("operation", OPERATIONS)),
        "cpu_stacks": list(divided("stack", ["main;SSL_accept;sign", "main;SSL_accept;<i>&x", "main;write"])),
    }
    rows = [complete(1, server_packets=3, client_packets=2)] * 3
    write_run(
        results,
        rows,
        tables,
        campaign=campaign,
        factors={"kem": kem, "sig": sig},
        profiled=True,
        measured_ns=10**7,
    )


def primitives(results, campaign, pairs):
    operations = {"kem": ["keygen", "encapsulate", "decapsulate"], "sig": ["sign", "verify"]}
    algorithms = dict.fromkeys(entry for kem, sig in pairs for entry in ((kem, "kem"), (sig, "sig")))
    common = [
        {
            "algorithm": name,
            "kind": kind,
            "operation": operation,
            "public_key_bytes": 800,
            "output_bytes": 768,
        }
        for name, kind in algorithms
        for operation in operations[kind]
    ]
    timed = {"stack": "oqs-0.7.2", "round": 1, "operations": 1234, "elapsed_ns": 10**8}
    write_run(results, tables={"speed": [row | timed for row in common]}, campaign=campaign, kind="speed")
    counted = {"build": "fast", "status": "complete", "instructions": 1_234_567}
    limits = {"ram_limit_bytes": 196608, "stack_limit_bytes": 32768, "tcp_window_bytes": 5840}
    memory = {"tls_bytes": 14748, "peak_heap_bytes": 70000, "peak_stack_bytes": 9000}
    handshakes = [
        {"role": role, "kem": kem, "sig": sig, "static_ram_bytes": 30000, "flash_bytes": 300000, **limits}
        | outcome
        for kem, sig in pairs
        for role, outcome in (
            ("client", counted | memory),
            ("server", {"build": "fast", "status": "does_not_fit"}),
        )
    ]
    tables = {"embedded": handshakes, "embedded_primitives": [row | counted for row in common]}
    write_run(results, tables=tables, campaign=campaign, kind="embedded")


def negotiations(results, campaign):
    lists = {"client_groups": "x25519_kyber768:X25519", "server_groups": "X25519MLKEM768:X25519"}
    sizes = {"client_tls_bytes": 1583, "server_tls_bytes": 7}
    retry = [complete(2, group_name="X25519", client_tls_bytes=2082, server_tls_bytes=936)]
    write_run(results, retry, campaign=campaign, factors=lists, negotiation="retry", classical_fallback=True)
    refused = {"server_groups": "X25519MLKEM768"}
    write_run(results, [failed("alert", **sizes)], campaign=campaign, factors=refused, negotiation="failure")


def running_server(results, campaign):
    """It answers X25519, and refuses one of three hellos with the hybrid."""
    works = Tallied(outcome="works", handshakes=2, median_ns=3 * 10**6, reason=None, example=1)
    refused = Tallied(outcome="refused", handshakes=1, median_ns=10**6, reason=HOSTILE, example=3)
    for kem, ms, outcomes in (("X25519", 2, [works]), ("X25519MLKEM768", 3, [works, refused])):
        seen = Observed(address="192.0.2.2:443", host="shop.example", outcomes=outcomes)
        write_run(results, [ms, ms], campaign=campaign, factors={"kem": kem}, running=seen)


def rehearse(results, campaign, experiments, profiled):
    """A run for each configuration that built-in experiments plan, of a few of their algorithms."""
    planned = make_plan(experiments, {}).entries  # together, which gives each its label
    for label in dict.fromkeys(entry.settings.label for entry in planned):
        own = [entry for entry in planned if entry.settings.label == label]
        names = {kind: list(dict.fromkeys(getattr(e.configuration, kind) for e in own)) for kind in BASELINE}
        few = {kind: {usual, *names[kind][:4], names[kind][-1]} for kind, usual in BASELINE.items()}
        for entry in own:
            factors = entry.configuration.model_dump(exclude_defaults=True, exclude={"kem", "sig"})
            kem, sig = entry.configuration.kem, entry.configuration.sig
            if kem in few["kem"] and sig in few["sig"]:
                manifest = {"label": entry.settings.label, "overlap": Pacing(entry).lanes}
                manifest["settings"] = {"overlap": entry.settings.overlap}
                manifest |= {"negotiation": "regular", "settings": {"interleave": entry.settings.interleave}}
                manifest |= {"mix": entry.mix, "models": entry.additions.models}
                measure(results, campaign, kem, sig, rounds=1, count=1, manifest=manifest, **factors)
                if profiled or entry.settings.profile:
                    profile(results, campaign, kem, sig)


def everything(results, pairs, kems, sigs, rounds):
    """`pairs` in every kind of experiment, and the matrix of `kems` and `sigs`, pushed and buffered."""
    for kem, sig in pairs:
        measure(results, HOSTILE, kem, sig, count=60)
        profile(results, HOSTILE, kem, sig)
        measure(results, "mutual", kem, sig, rounds=rounds, auth="mutual")
        for window in (2, 10, 30):
            measure(results, "windows", kem, sig, rounds=1, link="delay 100ms", initcwnd=window)
    for kem, sig in pairs[:9]:
        for delay, loss in ((3, 0), (3, 3), (3, 10), (15, 0), (15, 3), (15, 10), (40, 0)):
            link = str(Link.parse(f"delay {delay}ms loss {loss}%"))
            measure(results, "links", kem, sig, rounds=rounds, count=60, link=link)
        for size in (1000, 30_000, 1_000_000):
            measure(results, "pages", kem, sig, rounds=rounds, count=60, link="delay 3ms", page_bytes=size)
        measure(results, "tails", kem, sig, rounds=1, count=300, link="delay 3ms loss 3%")
    for kem, sig in itertools.product(kems, sigs):
        measure(results, "matrix", kem, sig, rounds=rounds)
        measure(results, "matrix-nopush", kem, sig, rounds=rounds, flush="buffered")
    for extra, window in itertools.product((0, 8000, 16_000, 50_000), (10, 20)):
        measure(
            results, "sizes", *pairs[0], rounds=rounds, link="delay 10ms", extra_bytes=extra, initcwnd=window
        )
    for client, server in itertools.product(("stack", "rustls"), ("stack", "nginx")):
        measure(results, "peers", *pairs[0], rounds=rounds, client_peer=client, server_peer=server)
    for pair, transport in itertools.product(pairs[:4], ("tcp", "quic")):
        measure(results, "transports", *pair, rounds=rounds, link="delay 10ms", transport=transport)
    for (kem, sig), index in itertools.product(pairs[:3], range(1, rounds + 1)):
        same = {"factors": {"kem": kem, "sig": sig}, "round": index}
        write_search(results, cost(sig, "sig"), cost(kem, "kem"), campaign="searches", **same)
        for rate in (50, 100, 200):
            write_load(results, rate, cost(sig, "sig"), campaign="loads", **same)
    for kem, sig in (("MLKEM512", "ed25519"), ("MLKEM768", "mldsa65")):
        measure(results, "levels", kem, sig, rounds=rounds)
    scenarios = {f"{kem} {sig}": {"kem": kem, "sig": sig} for kem, sig in pairs[:6]}

    def visits(label, link):
        ms = Link.parse(link).rtt_ns / 1e6 + cost(scenarios[label]["kem"], "kem")
        return [[ms * drift + index / 100 for index in range(40)] for drift in DRIFT]

    write_mix(results, scenarios, {"link": {"cable": 0.7, "lte": 0.3}}, visits, campaign="mixed")
    for label in ("control-a", "control-b"):
        measure(results, "control", *pairs[0], manifest={"label": label, "warnings": [f"Busy: {HOSTILE}"]})
    write_run(results, [1], campaign="control", invalid_reason="The capture dropped 3 packets.")
    for night, (kem, sig) in itertools.product(range(1, 4), pairs[:9]):
        longer = {"extra_bytes": 4000} if night == 3 else {}
        measure(results, f"night-{night}", kem, sig, rounds=1, manifest={"series": "nightly"}, **longer)
    candidates(results, "candidates")
    running_server(results, "running")
    primitives(results, "primitives", pairs)
    negotiations(results, "negotiation")
    seen = complete(3, t_ch_ns=handmade.START_NS, client="10.0.0.1:50000")
    write_run(results, [seen], packets=handmade.handshake(), campaign="captured")
