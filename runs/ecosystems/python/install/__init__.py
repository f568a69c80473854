"""Locks and installs Python projects, always inside a sandbox. `installer` is the way in."""
