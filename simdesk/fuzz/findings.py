"""Saves a fuzz campaign's findings as case files, and builds their reports.

A case is saved as soon as it first fails, so that an interrupted campaign loses no finding.
"""

import contextlib
from collections.abc import Generator
from pathlib import Path
from typing import NamedTuple

import xxhash
from msgspec.structs import replace

from simdesk.checks import causes
from simdesk.core.io.outputs import first_available
from simdesk.core.scenario.case import Case
from simdesk.core.text import excerpt
from simdesk.core.trace.events import Ending, Trace
from simdesk.core.trace.verdict import ACCEPTED_SUFFIX, NOT_TESTED_CHECK, UNSUPPORTED, Verdict, without_run_details
from simdesk.fuzz.campaign import Campaign
from simdesk.fuzz.candidates import Candidate
from simdesk.report.run_report import RunReport
from simdesk.runner.archive import Archive

_MORE_TIME = "give the campaign a longer --time"
_MAX_LISTED_ERRORS = 8


class CampaignReports(NamedTuple):
    """The first verdict of each report is the one that its case was kept for."""

    failures: list[RunReport]
    warnings: list[RunReport]
    not_tested: list[RunReport]


class FindingStore:
    """Runs a campaign, and keeps one file in the folder `out` for each of its findings."""

    def __init__(self, campaign: Campaign, out: Path, archive: Archive) -> None:
        self._campaign, self._out, self._archive = campaign, out, archive
        self._paths: dict[Candidate, Path] = {}
        """Where each candidate's case has been saved."""
        self._reports: dict[Candidate, RunReport] = {}

    def run_campaign(self) -> Generator[RunReport | None, None, None]:
        """Runs the campaign. Yields each finding's report as it is confirmed, and None whenever there is progress."""
        with contextlib.closing(self._campaign.run()) as progress:
            for candidate in progress:
                if candidate and candidate.finding:
                    yield self._save_finding(candidate)
                elif candidate:
                    self._archive.try_save_case(candidate.case, self._path(candidate))
                yield None

    def finish(self) -> CampaignReports:
        """Saves the corpus, and returns the reports in the order first seen.

        A problem that did not reproduce is listed in the campaign's coverage as nondeterminism instead.
        """
        campaign = self._campaign
        self._archive.try_to_write(campaign.save_corpus)
        reports = [report for candidate in campaign.candidates if (report := self._report(candidate))]
        reported = {defect for candidate in campaign.candidates for defect in candidate.first_examples}
        for candidate in campaign.dismissed:
            if reported.isdisjoint(candidate.first_examples):
                reported.update(candidate.first_examples)
                self._note_nondeterminism(candidate)
        if reason := campaign.why_too_short():
            verdict = _out_of_time(reason)
            reports.append(self._save_case_only(campaign.first_case, verdict, self._out / _file_name(verdict)))
        return CampaignReports(
            *(
                [report for report in reports if report.verdicts[0].status == status]
                for status in ("fail", "warn", "inconclusive")
            )
        )

    def _report(self, candidate: Candidate) -> RunReport | None:
        verdict = candidate.verdict
        if candidate.finding:
            report = self._reports.get(candidate) or self._save_finding(candidate)
            report.seen = len(candidate.cases)
            return report
        if candidate.did_not_recur:
            self._note_nondeterminism(candidate)
        elif verdict.check == NOT_TESTED_CHECK:
            return self._save_case_only(candidate.case, verdict, self._path(candidate))
        elif candidate.is_settled:
            # The failure came only from the harness's own step limit, so it is no finding.
            self._archive.discard_case(self._path(candidate))
        elif self._campaign.coverage.ending == "interrupted" or verdict.status != "fail":
            trace = Trace(candidate.case, ending=Ending("interrupted"), notices=("not confirmed in a fresh process",))
            return self._archive.save_run(trace, [verdict], self._path(candidate), case_only=True)
        else:
            # The failure must not count, since a shortcut may have caused it. Nor may the campaign pass.
            reason = f"the time ran out before a failure of {verdict.check} was confirmed: {verdict.message}"
            return self._save_case_only(candidate.case, _out_of_time(reason, verdict.evidence), self._path(candidate))
        return None

    def _note_nondeterminism(self, candidate: Candidate) -> None:
        verdict, saved_path = candidate.verdict, self._archive.actual_path(self._path(candidate))
        details = "; ".join(filter(None, [verdict.message, verdict.source, verdict.evidence.get("output")]))
        rerun = f"when its case was rerun alone and without shortcuts ({saved_path})"
        description = f"{verdict.check} did not show again {rerun}: {details}"
        self._campaign.coverage.nondeterminism.append(description)

    def _save_case_only(self, case: Case, verdict: Verdict, path: Path) -> RunReport:
        return self._archive.save_run(Trace(case), [verdict], path, case_only=True)

    def _save_finding(self, candidate: Candidate) -> RunReport:
        assert candidate.finding
        verdict, *others = candidate.finding.verdicts
        verdicts = [_with_other_errors(verdict, candidate), *others]
        self._reports[candidate] = self._archive.save_run(candidate.finding.trace, verdicts, self._path(candidate))
        return self._reports[candidate]

    def _path(self, candidate: Candidate) -> Path:
        """Returns the preferred path of the candidate's case, and removes the case if that had another one before."""
        earlier = self._paths.pop(candidate, None)
        current = set(self._campaign.candidates)
        # Two crashes at different lines of one function have the same name.
        taken = {path for other, path in self._paths.items() if other in current and candidate in current}
        path = self._paths[candidate] = first_available(
            self._out / _file_name(candidate.verdict), lambda path: path not in taken
        )
        if earlier and earlier != path:
            self._archive.discard_case(earlier)
        return path


def _out_of_time(message: str, evidence: dict[str, str] | None = None) -> Verdict:
    return Verdict("inconclusive", message, None, evidence or {}, NOT_TESTED_CHECK, UNSUPPORTED, advice=_MORE_TIME)


def _with_other_errors(verdict: Verdict, candidate: Candidate) -> Verdict:
    """Adds the other defects that have the same root cause to the verdict's evidence."""
    errors = [
        _describe(other.verdict) for defect, other in candidate.first_examples.items() if defect != verdict.defect
    ]
    if not errors:
        return verdict
    lines = errors[:_MAX_LISTED_ERRORS]
    if len(errors) > _MAX_LISTED_ERRORS:
        lines.append(f"and {len(errors) - _MAX_LISTED_ERRORS} more")
    return replace(verdict, evidence=verdict.evidence | {"also": "\n".join(lines)})


def _describe(verdict: Verdict) -> str:
    """Returns the one line that best tells a verdict from the others with its root cause."""
    evidence = verdict.evidence
    if verdict.check == "liveness.exit":
        return excerpt(evidence.get("output", verdict.message))
    if verdict.cause.startswith(causes.ACTION_DROPPED):
        return f"{evidence['asked']} is dropped"
    if verdict.cause.startswith(causes.OFFERED_ACTION_REFUSED):
        return f"{evidence['asked']} is refused"
    if "done" in evidence and "asked" in evidence:
        return f"{evidence['asked']} is done as {evidence['done']}"
    return evidence.get("why", verdict.message)


def _file_name(verdict: Verdict) -> str:
    if verdict.check == NOT_TESTED_CHECK:
        return f"not-tested-{xxhash.xxh32_hexdigest(ascii(without_run_details(verdict.message)).encode())[:6]}.json"
    return f"{finding_file_stem(verdict)}.json"


def finding_file_stem(verdict: Verdict) -> str:
    """Returns the stem of a finding's file name. The same defect gets the same name in every campaign."""
    status = "fail" if verdict.message.endswith(ACCEPTED_SUFFIX) else verdict.status
    tag = xxhash.xxh32_hexdigest(ascii((status, verdict.cause)).encode())
    return f"{verdict.check.replace('.', '-')}-{tag[:6]}"
