"""A project's Python files, as the search for uses sees them."""

from runs.impact.names import Mention
from runs.impact.python.modules import Modules
from runs.impact.python.statements import Statements
from runs.impact.python.syntax import parse


class PythonSource(Modules):
    suffixes = (".py",)
    constructor = "__init__"

    def read(self, file: str, text: str, attributes: set[str]) -> list[Mention] | None:
        tree = parse(text)
        if tree is None:
            return None
        reader = Statements(file, self, attributes)
        reader.block(tree.body)
        return reader.mentions
