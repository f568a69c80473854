from importlib import import_module
from typing import cast

from runs.ecosystems.installing import Installer


def installer(ecosystem: str) -> Installer:
    return cast(Installer, import_module(f"runs.ecosystems.{ecosystem}.install.installer"))
