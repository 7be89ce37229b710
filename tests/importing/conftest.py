import pytest


@pytest.fixture
def file(tmp_path):
    def write(*lines):
        (tmp_path / "export.csv").write_text("\n".join(lines), encoding="utf-8")
        return tmp_path / "export.csv"

    return write
