"""The built package works away from the checkout, with its migrations and SQL."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_a_wheel_built_from_the_sdist_migrates_and_runs_the_demo(tmp_path):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall("site")
        assert "openslopeone/py.typed" in wheel.namelist()
        shipped = {name.removeprefix("openslopeone/") for name in wheel.namelist()}
    assert {str(path.relative_to(ROOT)) for path in ROOT.glob("sql/**/*.sql")} <= shipped
    templates = ROOT.glob("openslopeone/preview/templates/*")
    assert {f"preview/templates/{path.name}" for path in templates} <= shipped

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        return subprocess.check_output([sys.executable, *arguments], env=environment, text=True)

    assert str(tmp_path) in python("-c", "import openslopeone; print(openslopeone.__file__)")
    assert "schema 0003" in python("-m", "openslopeone", "migrate")
    assert "Cold brew bottle" in python("-m", "openslopeone", "demo")
