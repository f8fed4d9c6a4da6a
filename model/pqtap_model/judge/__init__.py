"""The one judge of runs, redissected runs and imports. It reads no file and no clock."""

from dataclasses import dataclass

from pqtap_model.expectation import Expectation
from pqtap_model.judge import checks
from pqtap_model.judge.traits import Tally, tally, traits
from pqtap_model.manifest import Check, Manifest

__all__ = ["Tally", "Verdict", "judge", "tally", "traits"]


@dataclass(frozen=True)
class Verdict:
    """Each check's result by its name, and what a reader of a valid run should know."""

    checks: dict[str, Check]
    warnings: list[str]

    @property
    def invalid_reason(self) -> str | None:
        """The first failure."""
        return next((check.reason for check in self.checks.values() if check.result == "fail"), None)

    def record(self, run: Manifest) -> None:
        """Write it into the run's manifest."""
        run.checks, run.invalid_reason = self.checks, self.invalid_reason
        run.warnings = list(dict.fromkeys([*run.warnings, *(self.warnings if run.valid else [])]))


def judge(run: Manifest, seen: Tally) -> Verdict:
    """Compare the connections with the run's stored expectation and its apparatus's counters."""
    evidence = checks.Evidence(run.expectation or Expectation(), run, seen)
    results, warnings = {}, []
    for check in checks.applying_to(evidence):
        findings = list(check(evidence))
        warnings += [text for kind, text in findings if kind == "warning"]
        failed = (Check(result="fail", reason=text) for kind, text in findings if kind == "fail")
        doubted = (Check(result="unverified", reason=text) for kind, text in findings if kind == "unverified")
        results[check.__name__] = next(failed, None) or next(doubted, None) or Check(result="pass")
    return Verdict(results, warnings)
