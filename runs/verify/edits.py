"""What a repair altered or took away. Passing tests vouch only for the parts that they reach."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ast_grep_py import SgNode

from runs.impact.javascript import syntax
from runs.impact.values import Use
from runs.verify import trees
from runs.verify.api import place
from runs.verify.facts import FileChange, is_site

Lines = frozenset[tuple[str, int]]
TYPES = {"type", "type_annotation", "type_parameters", "type_arguments"}
LAYOUT = {",", ";", ":", "->", "'", '"', "string_start", "string_end"}
HOLDERS = {"variable_declarator": "name", "assignment_expression": "left", "pair": "key"}
FIRST_LINES = 30  # Enough of a function's body to hold a line that can run.


@dataclass(frozen=True)
class Edit:
    """A passing test reaches it when it reaches any one of these lines."""

    what: str
    before: Lines  # At the base.
    after: Lines


def call_sites(changes: Sequence[FileChange], earlier: Sequence[Use], now: Sequence[Use]) -> Iterator[Edit]:
    """Those that were rewritten, removed or put behind a guard, or whose name now means something else."""
    changed = {change.path: change for change in changes}
    old, new = _meanings(earlier), _meanings(now)
    for use in earlier:
        if use.guarded or use.line not in old[use.file]:
            continue
        change, line = changed.get(use.file), range(use.line, use.line + 1)
        was, span = change.hunk(use.line) if change else (line, line)
        if len(was) == len(span) == 1 and _meaning(use) in new[use.file].get(span[0], ()):
            continue
        # Of several sites in one hunk, there is no telling which became which.
        alone = len(old[use.file].keys() & was) == 1
        heirs = [number for number in span if number in new[use.file] or len(span) == 1] if alone else []
        yield Edit(place(use), _lines(use.file, line), _lines(use.file, heirs))


def functions(change: FileChange) -> Iterator[Edit]:
    """Those that are gone or whose code differs, as opposed to their comments, types or layout."""
    roots = (trees.parse(change.path, side) for side in (change.base, change.final))
    old, new = ({_code(node): node for node in trees.nodes(root, trees.FUNCTIONS)} for root in roots)
    written = [node for code, node in new.items() if code not in old]
    for node in sorted((node for code, node in old.items() if code not in new), key=syntax.line):
        name = _name(node)
        heirs = [one for one in written if name and _name(one) == name]
        if body := _body(node):
            what = f"{name or 'the function'} at {change.path}:{syntax.line(node)}"
            after = _body(heirs[0]) if len(heirs) == 1 else ()
            yield Edit(what, _lines(change.path, body), _lines(change.path, after))


def _meanings(uses: Sequence[Use]) -> dict[str, dict[int, set[tuple[str, bool]]]]:
    """By file and line. Only Python's imports are lines that a trace can see."""
    found: dict[str, dict[int, set[tuple[str, bool]]]] = defaultdict(dict)
    for use in uses:
        if is_site(use) or (use.runs and use.kind == "import" and use.file.endswith(".py")):
            found[use.file].setdefault(use.line, set()).add(_meaning(use))
    return found


def _meaning(use: Use) -> tuple[str, bool]:
    """A name that only moved to another module is proven by its import."""
    return use.symbol if use.kind == "import" else use.symbol.rpartition(".")[2], use.guarded


def _name(function: SgNode) -> str:
    """Its own, or else that of what it is assigned to."""
    holder = function.parent()
    field = HOLDERS.get(holder.kind(), "") if holder else ""
    return syntax.field_text(function, "name") or (
        syntax.field_text(holder, field) if holder and field else ""
    )


def _code(function: SgNode) -> tuple[str, ...]:
    """Its own tokens. Functions inside it are compared on their own."""
    tokens, waiting = [], function.children()
    while waiting:
        node = waiting.pop()
        if node.kind() in trees.FUNCTIONS | TYPES | LAYOUT or trees.is_prose(node):
            continue
        if node.is_leaf() or node.kind() == "string_content":
            tokens.append(node.text())
        else:
            tokens += ["<block>"] * (node.kind() == "block")  # Indentation is no token, yet it counts.
            waiting += node.children()
    return tuple(tokens)


def _body(function: SgNode) -> range:
    body = function.field("body")
    parts = [body] if body and not body.kind().endswith("block") else syntax.parts(body)
    if not (statements := [part for part in parts if not trees.is_prose(part)]):
        return range(0)
    return range(syntax.line(statements[0]), statements[-1].range().end.line + 2)[:FIRST_LINES]


def _lines(file: str, numbers: Sequence[int]) -> Lines:
    return frozenset((file, number) for number in numbers)
