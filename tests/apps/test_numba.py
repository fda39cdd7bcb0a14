"""The test suite that numba-cuda ships. This file is also a plug-in of the pytest that runs it.

A test may end its process or spoil its context, so outcomes go to a journal, and a new process
takes up the rest.
"""

import os
import signal
import subprocess
import sys
from pathlib import Path

import journal
import pytest

JOURNAL = Path(os.environ["APPS_DIR"]) / "numba-journal.jsonl"
TIME_LIMIT = 600


def pytest_collection_modifyitems(items):
    done = journal.outcomes(JOURNAL)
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

    journal.note(JOURNAL, item.nodeid, "failed", "it ended the process")
    REPORTS.clear()
    signal.alarm(TIME_LIMIT)
    result = yield
    failures = [report for report in REPORTS if report.failed]
    if failures:
        journal.note(
            JOURNAL, item.nodeid, "failed", failures[0].longreprtext + failures[0].capstderr
        )
    else:
        skipped = any(report.skipped and not hasattr(report, "context") for report in REPORTS)
        journal.note(JOURNAL, item.nodeid, "skipped" if skipped else "passed")
    errors = driver.CUresult
    if driver.cuCtxSynchronize()[0] in (errors.CUDA_ERROR_LAUNCH_FAILED, errors.CUDA_ERROR_ASSERT):
        pytest.exit("the context has a sticky error")
    return result


def test_shipped_suite(tmp_path):
    import numba_cuda

    suite = Path(numba_cuda.__file__).parent / "numba/cuda/tests"
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "--rootdir", suite]
    command += ["-p", "test_numba", "-p", "no:cacheprovider", "--benchmark-disable"]
    command += ["-o", "consider_namespace_packages=true", "--import-mode=importlib"]
    command += ["--continue-on-collection-errors", "--pyargs", "numba.cuda.tests"]
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parent)}
    status = journal.fill(
        JOURNAL, lambda: subprocess.run(command, cwd=tmp_path, env=environment, check=False)
    ).returncode
    assert status in (pytest.ExitCode.NO_TESTS_COLLECTED, pytest.ExitCode.TESTS_FAILED)

    passed, failed, skipped = (
        len(journal.having(JOURNAL, it)) for it in ("passed", "failed", "skipped")
    )
    print(f"{passed} passed, {failed} failed, {skipped} skipped themselves")
    journal.check_failures(JOURNAL, "numba_failures.txt")
    assert passed + failed + skipped > 2000, "some of the suite was not collected"
    assert passed >= 0.95 * (passed + failed)
