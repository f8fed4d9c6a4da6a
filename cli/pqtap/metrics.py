"""A series in Prometheus's text format, for node_exporter's textfile collector."""

import math
from collections import Counter

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from pqtap.series import Morning
from pqtap_eval.statistics.changes import Verdict

_OF_A_MEASURE = ("configuration", "measure")
_HELP = {
    "seconds": "A time of the last night.",
    "bytes": "The TLS bytes of a handshake in the last night.",
    "round_trips": "The round trips of a handshake in the last night.",
    "share_ratio": "The share of the last night's handshakes that failed, or fell back.",
    "per_second": "A capacity of the last night.",
    "reference_ratio": "A time of the last night, over its reference's.",
}
_METRICS = {
    **dict.fromkeys(("client_tls_bytes", "server_tls_bytes"), ("bytes", 1.0)),
    **dict.fromkeys(("failures", "fallback"), ("share_ratio", 0.01)),
    "round_trips": ("round_trips", 1.0),
    "capacity": ("per_second", 1.0),
}
"""For each measure that is not in milliseconds: its metric, and the factor to that one's unit."""


def text(morning: Morning) -> str:
    """No label changes from night to night, unless it is one that tells configurations apart."""
    history, registry = morning.history, CollectorRegistry()
    series = history.series

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"pqtap_{name}", meaning, ("series", *labels), registry=registry)

    for name, meaning, count in (
        ("series_alarm", "1 if `pqtap history --check` fails.", bool(morning.alarms)),
        ("series_nights", "How many nights have results.", len(series.nights)),
        ("series_regressions", "How many regressions stand.", len(history.regressions)),
        ("series_last_night_failed", "1 if the last night failed or was killed.", bool(morning.trouble)),
    ):
        gauge(name, meaning).labels(series.name).set(count)
    for night in series.nights[-1:]:
        began = gauge("series_last_night_timestamp_seconds", "When the last night with results began.")
        began.labels(series.name).set(night.started_at.timestamp())

    standing = Counter(
        (each.stretch.line, each.stretch.measure)
        for each in history.changes
        if each.verdict is Verdict.REGRESSION
    )
    regressions = gauge("regressions", "How many regressions of a measure stand.", *_OF_A_MEASURE)
    gauges = {name: gauge(f"handshake_{name}", meaning, *_OF_A_MEASURE) for name, meaning in _HELP.items()}
    rows = {line: row for row, line in enumerate(series.lines)}
    for line, measure in dict.fromkeys((each.line, each.measure) for each in history.stretches):
        labels = series.name, history.name(line), measure
        name, factor = _METRICS.get(measure, ("seconds", 1e-3))
        value, relative, *_ = (float(matrix[rows[line], -1]) for matrix in series.values[measure])
        for metric, number in ((gauges[name], factor * value), (gauges["reference_ratio"], relative)):
            if not math.isnan(number):
                metric.labels(*labels).set(number)
        if standing[line, measure] or not math.isnan(value):
            regressions.labels(*labels).inc(standing[line, measure])
    return generate_latest(registry).decode()
