"""Runs in the sandbox, on Poetry's own Python: poetry_mirror.py INDEX ARGUMENTS...

Poetry has no setting for a mirror of the public index, and records any other source in the lockfile.
This starts it with INDEX in the public one's place, which leaves no trace there. It then also
needs only the standard index API, and not the public one's own.
"""

import copy
import importlib
import sys
from typing import Any


def main(index: str) -> int:
    legacy: Any = importlib.import_module("poetry.repositories.legacy_repository").LegacyRepository

    class Mirror(legacy):  # type: ignore[misc]
        def __init__(self, *_: object, **__: object):
            super().__init__("PyPI", index)

        def package(self, *args: object, **options: object) -> object:
            package = copy.copy(super().package(*args, **options))
            package._source_type = package._source_url = package._source_reference = None
            return package

    vars(importlib.import_module("poetry.repositories.pypi_repository"))["PyPiRepository"] = Mirror
    return int(importlib.import_module("poetry.console.application").main())


if __name__ == "__main__":
    sys.exit(main(sys.argv.pop(1)))
