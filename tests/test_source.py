import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_no_pattern_repeats_a_group_possessively():
    """Python before 3.11.5, as in Debian 12, matches `(?:a|bc)*+` wrongly. `(?>(?:a|bc)*)` is right."""
    sources = [
        path for package in ("dashboard", "runs", "sandbox") for path in (ROOT / package).rglob("*.py")
    ]
    assert sources and [path for path in sources if re.search(r"(?<!\\)\)[*+?]\+", path.read_text())] == []
