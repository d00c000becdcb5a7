"""What a rehearsal never meets: commands that crash or hang, and caches that outgrow their files."""

import json
import os
import random
import sys
import tempfile
import time
import unittest
from pathlib import Path

from gpu_check import archive, backend_tests, jobs
from gpu_check.archive import Archive
from gpu_check.jobs import Job
from gpu_check.process import Limits
from gpu_check.state import Outcome

# It resumes as the real ones do. Each argument names a contender, and what that does.
BENCHMARK = """
import json, os, sys, time
path, *names = sys.argv[1:]
done = {json.loads(line)["contender"] for line in open(path)}
for name in (name for name in names if name not in done):
    with open(path, "a", buffering=1) as file:
        print(json.dumps({"contender": name, "is_running": True, "outcome": {"Err": ""}}), file=file)
        if name == "crashes": os.kill(os.getpid(), 9)
        if name == "hangs": time.sleep(600)
        print(json.dumps({"contender": name, "outcome": {"Ok": {}}}), file=file)
"""


class InFolder(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def run_job(self, job, seconds=60.0, patience=60.0):
        limits = Limits(time.monotonic() + seconds, patience, [self.folder / "results"])
        (log := self.folder / "log").unlink(missing_ok=True)
        return jobs.run(job, log, limits, Outcome())


class Benchmarks(InFolder):
    def run_benchmark(self, *names, **limits):
        path = self.folder / "results"
        path.touch()
        outcome = self.run_job(Job("", [sys.executable, "-c", BENCHMARK, path, *names], results=path), **limits)
        records = map(json.loads, path.read_text().splitlines())
        return outcome.status, {record["contender"]: record["outcome"].get("Err") for record in records}

    def test_a_crash_or_a_hang_costs_one_result(self):
        found = self.run_benchmark("a", "crashes", "b", "hangs", "c", patience=3)[1]
        crash, hang = "it was killed by signal 9", "it was stopped after 3 s without progress"
        self.assertEqual(found, {"a": None, "crashes": crash, "b": None, "hangs": hang, "c": None})

    def test_a_turn_that_the_time_limit_cuts_off_leaves_no_result(self):
        self.assertEqual(self.run_benchmark("a", "hangs", seconds=3), ("out of time", {"a": None}))


class Commands(InFolder):
    def test_a_failure_shows_the_output_and_the_cause(self):
        outcome = self.run_job(Job("", ["sh", "-c", "echo why; exit 5"]))
        self.assertEqual((outcome.status, outcome.output), ("failed", "why\nit ended with status 5"))

    def test_a_name_that_matches_no_test_fails(self):
        for count, status in ((0, "failed"), (10, "passed")):
            job = Job("", ["echo", f"test result: ok. {count} passed; 0 failed"], backend_tests.judge)
            self.assertEqual(self.run_job(job).status, status)

    def test_no_child_outlives_its_job(self):
        late = self.folder / "late"
        self.assertEqual(self.run_job(Job("", ["sh", "-c", '(sleep 1; touch "$0") &', late])).status, "passed")
        time.sleep(1.5)
        self.assertFalse(late.exists())


class Caches(InFolder):
    def grow(self, keeps):
        """Three calls on bare machines add a file each, and two fit. Gives what a fourth finds."""
        path, left_out = self.folder / f"{keeps}.tar.xz", 0
        for name in "abc":
            cache = Archive(path, self.folder / keeps / name, 25_000, keeps)
            cache.restore()
            (cache.folder / name).write_bytes(random.Random(name).randbytes(10_000))
            (cache.folder / ".unfinished").touch()
            cache.save()
            left_out += cache.left_out
        self.assertEqual(left_out, 1)
        archive.extract(path, last := self.folder / keeps / "last")
        self.assertEqual((last / "b").read_bytes(), random.Random("b").randbytes(10_000))
        return sorted(os.listdir(last))

    def test_a_full_archive_keeps_what_it_is_told_to(self):
        self.assertEqual([self.grow("newest"), self.grow("oldest")], [["b", "c"], ["a", "b"]])

    def test_an_archive_that_is_cut_short_is_an_error(self):
        self.grow("newest")
        path = self.folder / "newest.tar.xz"
        path.write_bytes(path.read_bytes()[:-9])
        self.assertRaisesRegex(OSError, "is damaged", archive.extract, path, self.folder / "cut")
