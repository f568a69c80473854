"""A forge cannot tell a worker that lost its job from the one that took it over, so each write asks first."""

from collections.abc import Callable
from contextvars import ContextVar

# Raises where this thread may no longer write.
before_write: ContextVar[Callable[[], None]] = ContextVar("before_write", default=lambda: None)
