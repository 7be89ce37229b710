"""The command line: parse, call the facade, print."""

# ruff: noqa: F401  (importing a module adds its commands to `main`)
from openslopeone.cli import data, lists, model, preview
from openslopeone.cli.root import main

__all__ = ["main"]
