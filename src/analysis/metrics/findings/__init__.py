"""What results mean. Each check yields its finding where it holds; docs/method.md lists the thresholds."""

from analysis.metrics.findings import kernels, timelines
from analysis.metrics.shares import profile_totals
from analysis.model import Finding, Logs


def profile_findings(logs: Logs) -> list[Finding]:
    """Ranked by time at stake."""
    if logs.profiles.empty:
        return []
    totals = profile_totals(logs).set_index("profile", drop=False)
    findings = [finding for check in kernels.CHECKS for finding in check(logs.kernels, totals)]
    findings += [finding for check in timelines.CHECKS for finding in check(totals)]
    return sorted(findings, key=lambda finding: -finding.stake_s)
