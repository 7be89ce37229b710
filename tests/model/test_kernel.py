"""The cache of compiled code stays sound."""

import shutil
import subprocess
import sys
from pathlib import Path

import openslopeone

PROGRAM = """
import sys, time
from pathlib import Path
import numpy as np
from numba.core.caching import IndexDataCacheFile
from openslopeone.model.kernel import kernel

@kernel
def first(values):
    return values[0]

def slowly(self, overloads, save=IndexDataCacheFile._save_index):
    Path(sys.argv[1]).touch()
    deadline = time.monotonic() + 4
    while not (Path("int8").exists() and Path("float64").exists()) and time.monotonic() < deadline:
        time.sleep(0.01)  # without a lock, both processes now hold the same file name
    save(self, overloads)

IndexDataCacheFile._save_index = slowly
assert first(np.ones(1, sys.argv[1])) == 1
"""


def test_two_processes_save_their_code_in_different_files(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    both = [subprocess.Popen([sys.executable, "program.py", kind]) for kind in ("int8", "float64")]
    assert [process.wait() for process in both] == [0, 0]
    assert len(list(tmp_path.rglob("*.nbc"))) == 2


def test_a_changed_helper_in_another_file_is_compiled_again(tmp_path):
    shutil.copytree(
        Path(openslopeone.__file__).parent,
        tmp_path / "openslopeone",
        ignore=lambda *_: ["__pycache__"],
    )
    folder, head = tmp_path / "openslopeone/model", "from openslopeone.model.kernel import kernel\n"
    caller = "from openslopeone.model.helper import number\n@kernel\ndef call(): return number()"
    (folder / "caller.py").write_text(head + caller)
    for number in ("1", "22"):
        (folder / "helper.py").write_text(f"{head}@kernel\ndef number(): return {number}")
        program = "from openslopeone.model.caller import call; print(call())"
        assert subprocess.check_output([sys.executable, "-c", program], text=True) == f"{number}\n"
    assert list(folder.rglob("caller*.nbc"))
