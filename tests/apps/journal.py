"""The outcomes of a suite whose tests may end their process, kept so that another can go on.

Set APPS_RESUME=1 to keep the journal of an earlier run, or APPS_RESUME=failed to keep all of it but
the failures.
"""

import fnmatch
import json
import os
from pathlib import Path

# The outcomes that count as failures in a list of them.
TO_EXPLAIN = ("failed", "near")


def outcomes(path):
    """Each test's last record."""
    lines = path.read_text().splitlines() if path.exists() else []
    return {record["test"]: record for record in map(json.loads, lines)}


def note(path, test, outcome, detail=""):
    with path.open("a") as journal:
        print(json.dumps({"test": test, "outcome": outcome, "detail": detail}), file=journal)


def having(path, *wanted):
    return [test for test, record in outcomes(path).items() if record["outcome"] in wanted]


def fill(path, run):
    """Calls `run` until it adds nothing to the journal, and returns what it last returned."""
    resume = os.environ.get("APPS_RESUME")
    kept = outcomes(path).values() if resume else []
    path.unlink(missing_ok=True)
    for record in kept:
        if resume != "failed" or record["outcome"] not in TO_EXPLAIN:
            note(path, **record)
    while True:
        known = len(outcomes(path))
        status = run()
        if len(outcomes(path)) == known:
            return status


def check_failures(path, list_name):
    """The tests that failed must be those that match the patterns in the file `list_name`."""
    failed = having(path, *TO_EXPLAIN)
    listed = Path(__file__).with_name(list_name).read_text().splitlines()
    patterns = [line for line in listed if line and not line.startswith("#")]
    unexplained = set(failed).difference(*(fnmatch.filter(failed, it) for it in patterns))
    assert not unexplained, f"{sorted(unexplained)} failed: see {path}"
    passing = [it for it in patterns if not fnmatch.filter(failed, it)]
    assert not passing, f"{passing} now pass"
