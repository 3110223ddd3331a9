"""`pyweft check -m unittest`: has each test searched, and reports the verdict as the test's outcome.

The tests are loaded in this process, which then takes a snapshot. A copy of that runs one test under one schedule, with
the fixtures of its class and module.
"""

import json
import sys
import unittest
import warnings
from collections.abc import Iterator
from typing import Any

import _checker


def each_test(suite: Any) -> Iterator[Any]:
    if isinstance(suite, unittest.BaseTestSuite):
        for part in suite:
            yield from each_test(part)
    else:
        yield suite


class Recorder(unittest.TestResult):
    """The result of one test, in a copy."""

    failure: str | None = None

    def _exc_info_to_string(self, err: Any, test: Any) -> str:
        self.failure = self.failure or f"uncaught {err[0].__name__}"
        describe = super()._exc_info_to_string  # type: ignore[misc]
        return _checker.for_report(lambda: describe(err, test))

    def end(self) -> None:
        outcomes = {
            "addError": [text for _, text in self.errors],
            "addFailure": [text for _, text in self.failures],
            "addSkip": [reason for _, reason in self.skipped],
            "addExpectedFailure": [text for _, text in self.expectedFailures],
            "addUnexpectedSuccess": ["" for _ in self.unexpectedSuccesses],
        }
        report = _checker.for_report(lambda: json.dumps(outcomes))
        _checker.end_test(None if self.wasSuccessful() else self.failure or "unexpected success", report)


class Result(unittest.TextTestResult):
    """Takes failures as the text that a copy has made of them."""

    findings = ""

    def _exc_info_to_string(self, err: Any, test: Any) -> str:
        return err

    def getDescription(self, test: Any) -> str:
        return super().getDescription(test) + self.findings


class Searches:
    """Stands in for the suite."""

    def __init__(self, tests: list[Any]) -> None:
        self.tests = tests

    def __call__(self, result: Any) -> None:
        for index, test in enumerate(self.tests):
            if result.shouldStop:
                break
            began = _checker.real_time()
            found = json.loads(_checker.search(index, test.id(), _checker.digest(test.id())))
            result.findings = f" [{found['summary'].partition(':')[0]}]"
            result.startTest(test)
            result.findings = ""
            result.addDuration(test, _checker.real_time() - began)
            self.report(test, found, result)
            result.stopTest(test)

    def report(self, test: Any, found: dict[str, Any], result: Any) -> None:
        outcomes = [(method, text) for method, texts in json.loads(found["runner"] or "{}").items() for text in texts]
        method, text = outcomes[0] if outcomes else ("addSuccess", "")
        if found["verdict"] == "incomplete":
            result.addSkip(test, found["summary"])
        elif found["verdict"] == "failed" and method != "addUnexpectedSuccess":
            texts = [text for method, text in outcomes if method in ("addError", "addFailure")]
            _checker.note_traceback("\n".join(texts))
            add = result.addError if method == "addError" else result.addFailure
            add(test, "\n".join([*texts, found["text"], ""]))
        elif method in ("addSuccess", "addUnexpectedSuccess"):
            getattr(result, method)(test)
        else:
            getattr(result, method)(test, text)
            if method == "addSkip":
                _checker.note_skipped()


class Runner(unittest.TextTestRunner):
    resultclass = Result  # type: ignore[assignment]


class Program(unittest.TestProgram):
    test: Any

    def runTests(self) -> None:
        loaded = list(each_test(self.test))
        tests = [loaded[index] for index in _checker.select([_checker.digest(test.id()) for test in loaded])]
        if (index := _checker.take_snapshot()) is not None:
            if self.warnings:
                warnings.simplefilter(self.warnings)  # type: ignore[arg-type]
            recorder = Recorder()
            recorder.buffer, recorder.tb_locals = bool(self.buffer), self.tb_locals  # type: ignore[attr-defined]
            unittest.TestSuite([tests[index]]).run(recorder)
            recorder.end()
        if tests or not loaded:
            self.test = Searches(tests)
            super().runTests()


def main() -> int:
    try:
        Program(module=None, argv=["pyweft check -m unittest", *sys.argv[1:]], testRunner=Runner)
    except SystemExit as ending:
        return ending.code if isinstance(ending.code, int) else int(ending.code is not None)
    return 0
