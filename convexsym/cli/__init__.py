"""The command line. Nothing here imports SymPy or NumPy until a command runs."""

from convexsym.cli.commands import main

__all__ = ["main"]
