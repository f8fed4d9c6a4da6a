"""What a run says of the programs that it measured."""

import pytest

from pqtap_model.observation import EndpointRecord, Observation
from pqtap_testbed.measure import PlannedRun
from pqtap_testbed.measure.circumstances import note_programs
from pqtap_testbed.planning.request import make_plan


@pytest.mark.parametrize(("overlap", "warned"), [(1, True), (8, False)])
def test_a_missing_close_takes_the_rate_only_from_a_run_that_has_one(overlap, warned):
    (entry,) = make_plan([], {"kem": "X25519", "sig": "ed25519"}).entries
    planned = PlannedRun(entry, seed=1)
    manifest = planned.manifest("c", "local")
    manifest.overlap, manifest.measured_ns = overlap, 10**9
    note_programs(manifest, planned, [Observation(client=EndpointRecord("ok", met_silence=True))])
    assert any("has no rate" in warning for warning in manifest.warnings) == warned
    assert (manifest.measured_ns is None) == warned
