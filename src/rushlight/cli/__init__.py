"""The `rushlight` command: argument parsing and printing only."""

from rushlight.cli._app import main

__all__ = ["main"]
