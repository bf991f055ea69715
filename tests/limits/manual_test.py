"""A row that is added to a table of limits needs a test."""
import importlib
import re
import unittest
from pathlib import Path

from rig import COVERED

HERE = Path(__file__).resolve().parent


class Manual(unittest.TestCase):
    def test_each_row_is_covered(self):
        for module in HERE.glob("*_test.py"):
            importlib.import_module(module.stem)
        rows = set()
        for page in (HERE.parents[1] / "docs").glob("*.md"):
            for table in re.findall(r"^\|[^|\n]*\| Limit \|.*\n.*\n((?:\|.*\n)+)", page.read_text(),
                                    re.M):
                rows.update(re.findall(r"^\| (.*?) \|", table, re.M))
        reached = {min((row for row in rows if row.startswith(start)), key=len, default=start)
                   for start in COVERED}
        self.assertEqual(rows, reached)
