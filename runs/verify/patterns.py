from functools import cache

from pathspec import GitIgnoreSpec


@cache
def patterns(text: str) -> GitIgnoreSpec:
    """Patterns as in .gitignore, with white space between them."""
    return GitIgnoreSpec.from_lines(text.split())
