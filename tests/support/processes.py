"""Runs a command as cron would, in a process of its own, and measures it."""

import json
import subprocess
import sys
import time
from typing import NamedTuple

# The kernel's own figure: getrusage would count the memory of the process that forked this one.
MEASURED = """
import atexit, re, sys
from openslopeone.cli import main
peak = lambda: re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
atexit.register(lambda: print(peak(), file=sys.stderr))
main()
"""


class Measured(NamedTuple):
    seconds: float
    megabytes: int
    report: dict | None


def command(db, *arguments):
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", MEASURED, "--db", db.url, *map(str, arguments)],
        capture_output=True,
        text=True,
    )
    taken = time.perf_counter() - started
    if done.returncode:
        raise RuntimeError(done.stderr)
    report = json.loads(done.stdout) if "json" in arguments else None
    return Measured(taken, int(done.stderr.split()[-1]) // 1024, report)


def program(source):
    """The quickest of five runs, in seconds."""

    def once():
        started = time.perf_counter()
        subprocess.run([sys.executable, "-c", source], check=True)
        return time.perf_counter() - started

    return min(once() for _ in range(5))
