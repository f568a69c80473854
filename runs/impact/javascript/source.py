"""A project's JavaScript and TypeScript files, as the search for uses sees them."""

from runs.impact.javascript.modules import SUFFIXES, Modules
from runs.impact.javascript.statements import Statements
from runs.impact.javascript.syntax import parse
from runs.impact.names import Mention


class JavaScriptSource(Modules):
    suffixes = SUFFIXES
    constructor = "constructor"

    def read(self, file: str, text: str, attributes: set[str]) -> list[Mention] | None:
        reader = Statements(file, self, attributes)
        reader.runs = ".d." not in file.rpartition("/")[2]
        reader.children(parse(file, text))
        return reader.mentions
