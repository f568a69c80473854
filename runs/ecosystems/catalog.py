"""Finds an ecosystem's modules by name, importing each only when it is needed."""

from functools import cache
from importlib import import_module
from typing import cast

from runs.ecosystems.protocols import Index, Manifests, Versions

ECOSYSTEMS = ("python", "javascript")


@cache
def versions(ecosystem: str) -> Versions:
    return cast(Versions, import_module(f"runs.ecosystems.{ecosystem}.versions"))


@cache
def manifests(ecosystem: str) -> Manifests:
    return cast(Manifests, import_module(f"runs.ecosystems.{ecosystem}.manifests"))


@cache
def index(ecosystem: str) -> Index:
    return cast(Index, import_module(f"runs.ecosystems.{ecosystem}.index"))
