"""Records what JavaScript and TypeScript expressions mention, and what they stand for."""

from collections.abc import Callable

from ast_grep_py import SgNode

from runs.impact.javascript.modules import Modules
from runs.impact.javascript.syntax import WRAPPERS, field_text, line, literal, parts
from runs.impact.names import INHERITED, Ref, Scope
from runs.impact.reader import Reader
from runs.impact.values import INSTANCE, UseKind

NAMES = {"identifier", "shorthand_property_identifier", "type_identifier"}
MEMBERS = {
    "member_expression": ("object", "property"),
    "nested_type_identifier": ("module", "name"),
    "nested_identifier": ("object", "property"),
}
CHAINS = {*NAMES, *MEMBERS, "subscript_expression"}
WRITERS = {
    "Object.assign",
    "Object.defineProperty",
    "Object.defineProperties",
    "Reflect.set",
    "Reflect.defineProperty",
}
Handler = Callable[[SgNode], Ref | None]


class Expressions(Reader):
    def __init__(self, file: str, modules: Modules, attributes: set[str]) -> None:
        super().__init__(modules.scopes[file], attributes)
        # A module's variables are not its exports.
        self.scope = Scope("function")
        self.file, self.modules = file, modules
        self.owner: Scope | None = None  # The class whose method is being read.
        self.probing = False  # In a condition, where naming a member asks whether it exists.
        self.handlers: dict[str, Handler] = {
            **dict.fromkeys(NAMES, lambda node: self.variable(node.text())),
            **dict.fromkeys(MEMBERS, self._member),
            **dict.fromkeys(WRAPPERS, self._wrapped),
            **dict.fromkeys(("call_expression", "new_expression"), self._call),
            **dict.fromkeys(("jsx_opening_element", "jsx_self_closing_element"), self._element),
            **dict.fromkeys(("string", "comment", "jsx_closing_element", "number"), lambda node: None),
            **dict.fromkeys(("type_annotation", "type_arguments", "implements_clause"), self.annotation),
            **dict.fromkeys(("interface_declaration", "type_alias_declaration"), self.annotation),
            "subscript_expression": self._subscript,
            "binary_expression": self._binary,
            "ternary_expression": self._ternary,
            "unary_expression": self._unary,
            "object": self._object,
            "this": lambda node: Ref(self.owner, (INSTANCE,)) if self.owner else None,
            "super": lambda node: Ref(self.owner, (INHERITED,)) if self.owner else None,
        }

    def read(self, node: SgNode | None, kind: UseKind = "reference") -> Ref | None:
        """Records a whole expression or statement."""
        ref = self.follow(node)
        if node and ref and _unwrapped(node).kind() in CHAINS:
            self.mention(ref, line(node), kind, probe=self.probing and bool(ref.steps))
        return ref

    def follow(self, node: SgNode | None) -> Ref | None:
        """Records the parts of an expression, but not the chain of members that it may be."""
        return self.handlers.get(node.kind(), self.children)(node) if node else None

    def children(self, node: SgNode) -> None:
        for child in node.named_children():
            self.read(child)

    def annotation(self, node: SgNode | None) -> Ref | None:
        """Records a type, and gives the instance that it promises."""
        with self.state(runs=False):
            refs = [self.read(child) for child in parts(node)]
        return refs[0].then(INSTANCE) if len(refs) == 1 and refs[0] else None

    def condition(self, node: SgNode | None) -> None:
        with self.state(probing=True):
            self.read(node)

    def _member(self, node: SgNode) -> Ref | None:
        holder, name = MEMBERS[node.kind()]
        ref = self.follow(node.field(holder))
        return ref and ref.then(field_text(node, name))

    def _subscript(self, node: SgNode) -> Ref | None:
        if name := literal(node.field("index")):
            ref = self.follow(node.field("object"))
            return ref and ref.then(name)
        self.children(node)
        return None

    def _wrapped(self, node: SgNode) -> Ref | None:
        inner = parts(node)
        with self.state(runs=False):
            for each in inner[1:]:
                self.read(each)
        return self.follow(inner[0]) if inner else None

    def _call(self, node: SgNode) -> Ref | None:
        function = node.field("function") or node.field("constructor")
        arguments = parts(node.field("arguments"))
        name = function.text() if function and function.kind() != "call_expression" else ""
        if name in ("require", "import") and arguments and (specifier := literal(arguments[0])):
            ref = self.modules.find(self.file, specifier)
            self.mention(ref, line(node), "import")
            return ref
        with self.state(probing=False):
            callee = self.follow(function)
            values = [self.read(argument) for argument in arguments]
            self.annotation(node.field("type_arguments"))
        if name in WRITERS and values and values[0]:
            key = literal(arguments[1]) if len(arguments) > 1 else None
            self.mention(values[0].then(key) if key else values[0], line(node), "assignment")
        counted = sum(argument.kind() != "spread_element" for argument in arguments)
        target = callee and callee.then("constructor") if name == "super" else callee
        self.mention(target, line(node), "call", positional=counted, unpacked=counted < len(arguments))
        return callee and callee.then(INSTANCE)

    def _element(self, node: SgNode) -> None:
        name = node.field("name")
        if name and not (name.kind() == "identifier" and name.text().islower()):
            self.mention(self.follow(name), line(node), "call", unpacked=True)
        for attribute in node.field_children("attribute"):
            self.read(attribute)

    def _binary(self, node: SgNode) -> None:
        operator, left, right = field_text(node, "operator"), node.field("left"), node.field("right")
        if operator == "in" and (name := literal(left)):
            holder = self.follow(right)
            self.mention(holder and holder.then(name), line(node), "reference", probe=True)
        elif operator in ("&&", "||", "??"):
            with self.state(self.test(lambda: self.condition(left))):
                self.read(right)
        else:
            with self.state(
                probing=self.probing and "undefined" in (left and left.text(), right and right.text())
            ):
                self.children(node)

    def _ternary(self, node: SgNode) -> None:
        with self.state(self.test(lambda: self.condition(node.field("condition")))):
            self.read(node.field("consequence"))
            self.read(node.field("alternative"))

    def _unary(self, node: SgNode) -> None:
        operator = field_text(node, "operator")
        with self.state(probing=self.probing or operator == "typeof"):
            self.read(node.field("argument"), "assignment" if operator == "delete" else "reference")

    def _object(self, node: SgNode) -> Ref:
        scope = Scope("object")
        for child in parts(node):
            if child.kind() == "pair":
                scope.bind(field_text(child, "key"), self.read(child.field("value")))
            elif child.kind() == "spread_element":
                scope.stars += [self.read(part) for part in parts(child)]
            elif child.kind() == "method_definition":
                with self.state(owner=None):
                    scope.bind(field_text(child, "name"), self.read(child))
            else:
                scope.bind(child.text(), self.read(child))
        return Ref(scope)


def _unwrapped(node: SgNode) -> SgNode:
    while node.kind() in WRAPPERS and (inner := parts(node)):
        node = inner[0]
    return node
