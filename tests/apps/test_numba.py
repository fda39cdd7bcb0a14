"""The test suite that numba-cuda ships. This file is also a plug-in of the pytest that runs it.

A test may end its process or spoil its context, so outcomes go to a journal, and a new process
takes up the rest. Set APPS_RESUME=1 to keep the journal of an earlier run.
"""

import fnmatch
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

JOURNAL = Path(os.environ["APPS_DIR"]) / "numba-journal.jsonl"
TIME_LIMIT = 600


def outcomes():
    """Each test's last record."""
    lines = JOURNAL.read_text().splitlines() if JOURNAL.exists() else []
    return {record["test"]: record for record in map(json.loads, lines)}


def note(test, outcome, detail=""):
    with JOURNAL.open("a") as journal:
        print(json.dumps({"test": test, "outcome": outcome, "detail": detail}), file=journal)


def pytest_collection_modifyitems(items):
    done = outcomes()
    items[:] = [item for item in items if item.nodeid not in done]


@pytest.fixture(scope="class")
def initialize_from_pytest_config(request):
    """The suite needs this fixture, which is in its repository but not in its wheel."""
    request.cls._dump_failed_filechecks = False


REPORTS = []


def pytest_runtest_logreport(report):
    REPORTS.append(report)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    from cuda.bindings import driver

    note(item.nodeid, "failed", "it ended the process")
    REPORTS.clear()
    signal.alarm(TIME_LIMIT)
    result = yield
    failures = [report for report in REPORTS if report.failed]
    if failures:
        note(item.nodeid, "failed", failures[0].longreprtext + failures[0].capstderr)
    else:
        skipped = any(report.skipped and not hasattr(report, "context") for report in REPORTS)
        note(item.nodeid, "skipped" if skipped else "passed")
    errors = driver.CUresult
    if driver.cuCtxSynchronize()[0] in (errors.CUDA_ERROR_LAUNCH_FAILED, errors.CUDA_ERROR_ASSERT):
        pytest.exit("the context has a sticky error")
    return result


def test_shipped_suite(tmp_path):
    import numba_cuda

    if not os.environ.get("APPS_RESUME"):
        JOURNAL.unlink(missing_ok=True)
    suite = Path(numba_cuda.__file__).parent / "numba/cuda/tests"
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "--rootdir", suite]
    command += ["-p", "test_numba", "-p", "no:cacheprovider", "--benchmark-disable"]
    command += ["-o", "consider_namespace_packages=true", "--import-mode=importlib"]
    command += ["--continue-on-collection-errors", "--pyargs", "numba.cuda.tests"]
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parent)}
    known = -1
    while len(outcomes()) > known:
        known = len(outcomes())
        status = subprocess.run(command, cwd=tmp_path, env=environment, check=False).returncode
    assert status in (pytest.ExitCode.NO_TESTS_COLLECTED, pytest.ExitCode.TESTS_FAILED)

    passed, failed, skipped = (
        [test for test, record in outcomes().items() if record["outcome"] == outcome]
        for outcome in ("passed", "failed", "skipped")
    )
    print(f"{len(passed)} passed, {len(failed)} failed, {len(skipped)} skipped themselves")
    listed = Path(__file__).with_name("numba_failures.txt").read_text().splitlines()
    patterns = [line for line in listed if line and not line.startswith("#")]
    unexplained = set(failed).difference(*(fnmatch.filter(failed, it) for it in patterns))
    assert not unexplained, f"see {JOURNAL}"
    assert [it for it in patterns if not fnmatch.filter(failed, it)] == [], "these now pass"
    assert len(outcomes()) > 2000, "some of the suite was not collected"
    assert len(passed) >= 0.95 * (len(passed) + len(failed))
