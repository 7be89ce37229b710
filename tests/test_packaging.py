"""The built package works away from the checkout, with its migrations and SQL."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx

ROOT = Path(__file__).parents[1]


def test_a_wheel_built_from_the_sdist_migrates_and_runs_the_demo_and_the_preview(tmp_path):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall("site")
        assert "openslopeone/py.typed" in wheel.namelist()
        shipped = {name.removeprefix("openslopeone/") for name in wheel.namelist()}
    assert {str(path.relative_to(ROOT)) for path in ROOT.glob("sql/**/*.sql")} <= shipped
    templates = ROOT.glob("openslopeone/preview/templates/*")
    assert {f"preview/templates/{path.name}" for path in templates} <= shipped

    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "TMPDIR": str(tmp_path)}
    environment["NUMBA_OPT"] = "0"  # this copy has no compiled code yet, and little to compute

    def python(*arguments):
        return subprocess.check_output([sys.executable, *arguments], env=environment, text=True)

    assert str(tmp_path) in python("-c", "import openslopeone; print(openslopeone.__file__)")
    assert "schema 0003" in python("-m", "openslopeone", "migrate")
    assert "Cold brew bottle" in python("-m", "openslopeone", "demo")

    preview = [sys.executable, "-m", "openslopeone", "demo", "--preview"]
    with subprocess.Popen(preview, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = httpx.URL(server.stdout.readline().split()[-1])
            overview = httpx.get(address, trust_env=False, timeout=60).raise_for_status().text
            paths = set(re.findall(r'href="(/[\w.]*)', overview))
            assert paths >= {"/style.css", "/lists", "/results"}
            for path in paths - {"/item", "/user"}:  # which need an id
                httpx.get(
                    address.copy_with(path=path), trust_env=False, timeout=60
                ).raise_for_status()
        finally:
            server.terminate()
