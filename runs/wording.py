from collections.abc import Iterable


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(items: Iterable[object], most: int = 3) -> str:
    """Such as "a, b and c", or "a, b, c and 4 more"."""
    words = [str(item) for item in items]
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
