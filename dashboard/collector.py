import atexit
import gc


def collect_seldom() -> None:
    """Starting up, scanning and reading syntax trees make many small values and few cycles."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # Nor is there any use in collecting them on the way out.
