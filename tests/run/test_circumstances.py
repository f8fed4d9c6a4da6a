"""What a run says of the programs that it measured."""

from pqtap_model.observation import EndpointRecord, Observation
from pqtap_testbed.measure import PlannedRun
from pqtap_testbed.measure.circumstances import note_missing_closes
from pqtap_testbed.planning.request import make_plan


def test_a_missing_close_takes_the_rate():
    (entry,) = make_plan([], {"kem": "X25519", "sig": "ed25519"}).entries
    planned = PlannedRun(entry, seed=1)
    manifest = planned.manifest("c", "local")
    manifest.measured_ns = manifest.open_ns = 10**9
    note_missing_closes(manifest, planned, [Observation(client=EndpointRecord("ok", met_silence=True))])
    assert any("has no rate" in warning for warning in manifest.warnings)
    assert (manifest.measured_ns, manifest.open_ns) == (None, None)
