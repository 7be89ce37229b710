"""Measurements behind the figures in the docs."""

import os

# pip compiles what it installs. uv leaves that to the first run, which this variable would prevent.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
