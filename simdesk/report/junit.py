"""Writes verdicts as JUnit XML, which CI services display. Each verdict becomes one test case."""

from collections.abc import Iterable
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from click import unstyle

from simdesk.core.text import terminal_safe
from simdesk.core.trace.verdict import NOT_TESTED_CHECK, Verdict
from simdesk.report.run_report import RunReport
from simdesk.report.terminal import verdict_lines

_COUNTED_STATUSES = {"failures": "fail", "errors": "error", "skipped": "inconclusive"}
"""Maps each count among a test suite's attributes to the status that it counts."""


class JUnitTest(NamedTuple):
    """One test case of the JUnit report."""

    group: str
    """The scenario or the finding, which becomes the test case's class name."""
    verdict: Verdict
    replay: str = ""
    """The command that runs the case again."""
    log: str | None = None
    """The path of the file with the harness's last output."""

    @property
    def is_error(self) -> bool:
        """Whether the verdict says that the harness was not tested, which JUnit reports as an error."""
        return self.verdict.check == NOT_TESTED_CHECK


def junit_tests(reports: Iterable[RunReport], may_skip: bool) -> list[JUnitTest]:
    """Returns one test for each check of each run.

    With `may_skip`, a run is no error if only its own scenario kept it from testing the harness.
    """
    return [
        JUnitTest(report.scenario, verdict, report.replay, report.log)
        for report in reports
        for verdict in report.verdicts
        if not (may_skip and report.is_untested_in_this_scenario_only and verdict.check == NOT_TESTED_CHECK)
    ]


def plain_text(test: JUnitTest) -> str:
    """Describes a test's verdict as the terminal does, but without colours and indentation."""
    lines = [unstyle(line).removeprefix("      ") for line in verdict_lines(test.verdict)]
    if test.log:
        lines.append(f"log: {terminal_safe(test.log)}")
    return "\n".join([*lines, f"replay: {terminal_safe(test.replay)}"])


def encode_junit(tests: list[JUnitTest], harness: str | None) -> bytes:
    """Returns the XML document. An inconclusive verdict is a skipped test, and a warning a passed one with output."""
    statuses = ["error" if test.is_error else test.verdict.status for test in tests]
    counts = {"tests": str(len(tests))}
    counts |= {attribute: str(statuses.count(status)) for attribute, status in _COUNTED_STATUSES.items()}
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", counts, name="simdesk")
    if harness:
        SubElement(SubElement(suite, "properties"), "property", name="harness", value=terminal_safe(harness))
    for test, status in zip(tests, statuses, strict=True):
        verdict, text = test.verdict, plain_text(test)
        case = SubElement(suite, "testcase", classname=f"simdesk.{terminal_safe(test.group)}", name=verdict.check)
        if verdict.source:
            file, _, line = terminal_safe(verdict.source).rpartition(":")
            case.attrib |= {"file": file, "line": line}
        if status == "error":
            message = terminal_safe(f"not tested: {verdict.message}; {verdict.advice}")
            SubElement(case, "error", message=message).text = text
        elif status == "fail":
            SubElement(case, "failure", message=terminal_safe(verdict.message)).text = text
        elif verdict.status == "inconclusive":
            SubElement(case, "skipped", message=terminal_safe(verdict.message))
        elif verdict.status == "warn":
            SubElement(case, "system-out").text = text
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"
