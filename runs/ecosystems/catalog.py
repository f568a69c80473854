"""Finds an ecosystem's modules by name, importing each only when it is needed."""

from importlib import import_module
from typing import cast

from runs.ecosystems.protocols import Index, Manifests, Versions

ECOSYSTEMS = ("python", "javascript")


def versions(ecosystem: str) -> Versions:
    return cast(Versions, import_module(f"runs.ecosystems.{ecosystem}.versions"))


def manifests(ecosystem: str) -> Manifests:
    return cast(Manifests, import_module(f"runs.ecosystems.{ecosystem}.manifests"))


def index(ecosystem: str) -> Index:
    return cast(Index, import_module(f"runs.ecosystems.{ecosystem}.index"))
