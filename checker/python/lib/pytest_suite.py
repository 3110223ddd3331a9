"""`pyweft check -m pytest`: a plugin that has each test searched, and reports the verdict as the test's outcome.

pytest collects in this process, which then takes a snapshot. A copy of that runs one test under one schedule, and never
returns from `pytest_runtestloop`.
"""

import json
import os
import shutil
import sys
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import _checker
import pytest
from _pytest import runner, timing


def unwatched(describe: Callable[..., Any]) -> Callable[..., Any]:
    """Describing a failure is slow, and is no part of the schedule."""

    def describe_aside(*args: Any, **keywords: Any) -> Any:
        return _checker.for_report(lambda: describe(*args, **keywords))

    return describe_aside


class Plugin:
    def __init__(self) -> None:
        self.is_copy = False
        self.is_shard_empty = False
        # In a copy: the first exception, and the reports of subtests.
        self.failure: str | None = None
        self.subtests: list[Any] = []

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config: Any, items: list[Any]) -> None:
        chosen = set(_checker.select([_checker.digest(item.nodeid) for item in items]))
        if others := [item for index, item in enumerate(items) if index not in chosen]:
            config.hook.pytest_deselected(items=others)
            items[:] = [item for index, item in enumerate(items) if index in chosen]
            self.is_shard_empty = not items

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool | None:
        options = session.config.option
        if options.collectonly or (session.testsfailed and not options.continue_on_collection_errors):
            return None
        # Each run has a folder of its own in here, so that every run of a test finds the same names free.
        folders = getattr(session.config, "_tmp_path_factory", None)
        scratch = folders.getbasetemp() / "runs" if folders else Path()
        if (index := _checker.take_snapshot()) is not None:
            self.is_copy = True
            if folders:
                folders._basetemp, folders._given_basetemp = None, scratch / f"{os.getpid():08}"
            session.config.hook.pytest_runtest_protocol(item=session.items[index], nextitem=None)
            raise RuntimeError("another plugin has run the test in its own way, which pyweft check cannot follow")
        for index, item in enumerate(session.items):
            if folders:
                scratch.mkdir(exist_ok=True)
            item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
            for report in self.search(index, item):
                item.ihook.pytest_runtest_logreport(report=report)
            item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
            if folders:
                shutil.rmtree(scratch, ignore_errors=True)
            if session.shouldfail:
                raise session.Failed(session.shouldfail)
            if session.shouldstop:
                raise session.Interrupted(session.shouldstop)
        return True

    def search(self, index: int, item: Any) -> list[Any]:
        """The test's reports, from its failing run or else from its first."""
        config, began = item.config, _checker.real_time()
        found = json.loads(_checker.search(index, item.nodeid, _checker.digest(item.nodeid)))
        rebuild = config.hook.pytest_report_from_serializable
        reports = [rebuild(config=config, data=data) for data in json.loads(found["runner"] or "[]")]
        if not reports:
            keywords = dict.fromkeys(item.keywords, 1)
            phases = ("setup", "call", "teardown")
            reports = [pytest.TestReport(item.nodeid, item.location, keywords, "passed", None, when) for when in phases]
        for report in reports:
            report.duration = 0.0
            report.user_properties = [*map(tuple, report.user_properties)]
            report.user_properties += [(name, found[name]) for name in ("verdict", "schedules")]
            if isinstance(report.longrepr, list):
                report.longrepr = tuple(report.longrepr)
        # The teardown is last, and the call comes before it if there was one.
        main = next((report for report in reports if report.failed), reports[-2])
        main.duration, main.findings = _checker.real_time() - began, found["summary"]
        if main.failed:
            _checker.note_traceback(main.longreprtext)
        if found["verdict"] == "failed" and hasattr(main.longrepr, "addsection"):
            main.longrepr.addsection("pyweft check", found["text"])
        elif found["verdict"] == "failed":
            earlier = f"{main.longrepr}\n\n" if main.failed else f"{found['reason']}\n\n"
            main.outcome, main.longrepr = "failed", earlier + found["text"]
            vars(main).pop("wasxfail", None)
        elif found["verdict"] == "incomplete":
            main.outcome, main.longrepr = "skipped", (str(item.path), (item.location[1] or 0) + 1, found["summary"])
            main.is_incomplete = True
            vars(main).pop("wasxfail", None)
        elif main.skipped and not hasattr(main, "wasxfail"):
            _checker.note_skipped()
        return reports

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: Any) -> tuple[str, str, Any] | None:
        if hasattr(report, "is_incomplete"):
            return "incomplete", "?", ("INCOMPLETE", {"yellow": True})
        if report.when == "call" and report.passed and hasattr(report, "findings") and not hasattr(report, "wasxfail"):
            return "passed", ".", f"PASSED ({report.findings.partition(':')[0]})"
        return None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, Any]:
        report = yield
        if report.failed and call.excinfo:
            self.failure = self.failure or f"uncaught {call.excinfo.typename}"
        return report

    def pytest_runtest_logreport(self, report: Any) -> None:
        if self.is_copy and report.failed:
            self.subtests.append(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> None:
        """Runs the test, in a copy."""
        item.repr_failure, item._repr_failure_py = unwatched(item.repr_failure), unwatched(item._repr_failure_py)
        reports = runner.runtestprotocol(item, log=False, nextitem=None)
        if self.subtests and not reports[-2].failed:
            reports[-2].outcome, reports[-2].longrepr = "failed", self.subtests[0].longrepr

        def describe() -> str:
            hook = item.config.hook.pytest_report_to_serializable
            return json.dumps([hook(config=item.config, report=report) for report in reports], default=str)

        failure = (self.failure or "the test failed") if any(report.failed for report in reports) else None
        _checker.end_test(failure, _checker.for_report(describe))


def main() -> int:
    timing.time = timing.perf_counter = _checker.real_time
    plugin = Plugin()
    # Copies would share the files that capturing by descriptor writes to.
    code = pytest.main(["--capture=sys", *sys.argv[1:]], plugins=[plugin])
    return 0 if code == pytest.ExitCode.NO_TESTS_COLLECTED and plugin.is_shard_empty else int(code)
