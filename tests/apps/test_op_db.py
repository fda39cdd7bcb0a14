"""PyTorch's own table of operators, op_db, against its CPU. op_db.py runs the cases."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import journal

JOURNAL = Path(os.environ["APPS_DIR"]) / "op_db-journal.jsonl"


def test_operators_agree_with_the_cpu():
    command = [sys.executable, Path(__file__).with_name("op_db.py"), JOURNAL]
    assert journal.fill(JOURNAL, lambda: subprocess.run(command, check=False).returncode) == 0

    counts = Counter(record["outcome"] for record in journal.outcomes(JOURNAL).values())
    print(counts)
    journal.check_failures(JOURNAL, "op_db_failures.txt")
    agreeing = counts["passed"] + counts["near"]
    assert agreeing + counts["failed"] > 1600, "some of op_db was not run"
    assert agreeing >= 0.99 * (agreeing + counts["failed"])
