"""What the readers of both languages keep while they walk one file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from runs.impact.names import Mention, Ref, Scope, Test, Variable
from runs.impact.values import UseKind


class Reader:
    def __init__(self, module: Scope, attributes: set[str]) -> None:
        self.module = self.scope = module
        self.attributes = attributes
        self.mentions: list[Mention] = []
        self.guards: tuple[Test, ...] = ()
        self.runs = True

    def mention(self, ref: Ref | None, line: int, kind: UseKind, **details: Any) -> None:
        if ref:
            self.mentions.append(Mention(ref, line, kind, self.guards, self.runs, **details))

    def variable(self, name: str) -> Ref:
        return Ref(Variable(self.scope, name))

    def bind(self, name: str, value: Ref | None) -> None:
        self.scope.bind(name, value._replace(guards=self.guards) if value and self.guards else value)

    def test(self, read: Callable[[], object]) -> Test:
        """Reads a condition."""
        start = len(self.mentions)
        read()
        return self.test_since(start)

    def test_since(self, start: int) -> Test:
        return Test(self.mentions[start:])

    @contextmanager
    def state(self, *guards: Test, **changes: object) -> Iterator[None]:
        changes["guards"] = self.guards + tuple(test for test in guards if test.mentions or test.always)
        before = {name: getattr(self, name) for name in changes}
        vars(self).update(changes)
        yield
        vars(self).update(before)
