"""Records what the statements of a JavaScript or TypeScript file bind and export, and what guards them."""

from ast_grep_py import SgNode

from runs.impact.javascript.expressions import Expressions
from runs.impact.javascript.modules import Modules
from runs.impact.javascript.syntax import CLASSES, FUNCTIONS, field_text, has_token, line, literal, parts
from runs.impact.names import INHERITED, RESULT, WHOLE, Ref, Scope, Test


class Statements(Expressions):
    def __init__(self, file: str, modules: Modules, attributes: set[str]) -> None:
        super().__init__(file, modules, attributes)
        self.function = self.scope
        self.handlers |= {
            **dict.fromkeys(FUNCTIONS, self._function),
            **dict.fromkeys(CLASSES, self._class),
            **dict.fromkeys(("statement_block", "for_statement"), self._block),
            "import_statement": self._import,
            "export_statement": self._export,
            "variable_declarator": self._declarator,
            "assignment_expression": self._assignment,
            "augmented_assignment_expression": self._assignment,
            "for_in_statement": self._loop,
            "if_statement": self._if,
            "try_statement": self._try,
            "return_statement": self._return,
        }

    def _block(self, node: SgNode) -> None:
        with self.state(scope=Scope("function", self.scope)):
            self.children(node)

    def _loop(self, node: SgNode) -> None:
        with self.state(scope=Scope("function", self.scope)):
            self._pattern(node.field("left"), None)
            self.read(node.field("right"))
            self.read(node.field("body"))

    def _return(self, node: SgNode) -> None:
        for value in parts(node):
            self.function.bind(RESULT, self.read(value))

    def _import(self, node: SgNode) -> None:
        required = next((child for child in parts(node) if child.kind() == "import_require_clause"), None)
        module = self.modules.find(self.file, field_text(required or node, "source"))
        clause = next((child for child in parts(node) if child.kind() == "import_clause"), required)
        with self.state(runs=self.runs and not has_token(node, "type")):
            if not clause or required:
                self.mention(module, line(node), "import")
            for part in parts(clause):
                if part.kind() == "named_imports":
                    for name in parts(part):
                        self.bind(_local_name(name), self._specifier(name, module, line(node)))
                elif part.kind() != "string":
                    # Only a file of our own keeps its default export apart from itself.
                    local = module and isinstance(module.root, Scope) and part.kind() == "identifier"
                    default = module and local and not required and module.then("default")
                    self.bind((parts(part) or [part])[0].text(), default or module)
                    self.mention(module, line(node), "import")

    def _specifier(self, node: SgNode, module: Ref | None, at: int) -> Ref | None:
        ref = _member_of(module, field_text(node, "name"))
        with self.state(runs=self.runs and not has_token(node, "type")):
            self.mention(ref, at, "import")
        return ref

    def _export(self, node: SgNode) -> None:
        source = literal(node.field("source"))
        module = self.modules.find(self.file, source) if source else None
        if source and has_token(node, "*"):
            self.module.stars.append(module)
            self.mention(module, line(node), "import")
        with self.state(runs=self.runs and not has_token(node, "type")):
            for part in parts(node):
                if part.kind() == "export_clause":
                    for name in parts(part):
                        own = self.variable(field_text(name, "name"))
                        self.module.bind(
                            _local_name(name), self._specifier(name, module, line(node)) if source else own
                        )
                elif part.kind() == "namespace_export":
                    self.module.bind(parts(part)[0].text(), module)
                    self.mention(module, line(node), "import")
                elif not source:
                    self._export_value(node, part)

    def _export_value(self, statement: SgNode, node: SgNode) -> None:
        known = len(self.scope.names)
        value = self.read(node)
        if has_token(statement, "default") or has_token(statement, "="):
            self.module.bind("default" if has_token(statement, "default") else WHOLE, value)
        else:
            for name in list(self.scope.names)[known:]:
                self.module.bind(name, self.variable(name))

    def _declarator(self, node: SgNode) -> None:
        start = len(self.mentions)
        name, value = node.field("name"), node.field("value")
        ref = self.read(value)
        if name and value and value.kind() in ("binary_expression", "unary_expression", "call_expression"):
            self.scope.tests[name.text()] = self.test_since(start)
        promised = self.annotation(node.field("type"))
        if name and not value and not promised:
            self.scope.names.setdefault(name.text(), [])
        else:
            self._pattern(name, ref or promised, line(node))

    def _pattern(self, node: SgNode | None, value: Ref | None, at: int = 0) -> None:
        if node is None:
            return
        kind = node.kind()
        if kind == "identifier":
            self.bind(node.text(), value)
        elif kind == "shorthand_property_identifier_pattern":
            self.bind(node.text(), self._taken(value, node.text(), at))
        elif kind == "pair_pattern":
            self._pattern(node.field("value"), self._taken(value, field_text(node, "key"), at), at)
        elif kind in ("assignment_pattern", "object_assignment_pattern"):
            self.read(node.field("right"))
            with self.state(Test(always=True)):
                self._pattern(node.field("left"), value, at)
        elif kind in ("required_parameter", "optional_parameter"):
            self.read(node.field("value"))
            self._pattern(node.field("pattern"), self.annotation(node.field("type")), line(node))
        else:
            for child in parts(node):
                self._pattern(child, value if kind == "object_pattern" else None, at)

    def _taken(self, holder: Ref | None, name: str, at: int) -> Ref | None:
        ref = _member_of(holder, name)
        self.mention(ref, at, "reference")
        return ref

    def _assignment(self, node: SgNode) -> Ref | None:
        left, value = node.field("left"), self.read(node.field("right"))
        if left is None:
            return value
        holder, name = field_text(left, "object"), field_text(left, "property")
        if left.kind() == "identifier":
            scope = self.scope
            while left.text() not in scope.names and scope.parent:
                scope = scope.parent
            scope.bind(left.text(), value and value._replace(guards=self.guards))
        elif (holder, name) == ("module", "exports"):
            self.module.bind(WHOLE, value)
            self.module.bind("default", value)
        elif holder in ("exports", "module.exports"):
            self.module.bind(name, value)
        elif holder == "this" and self.owner:
            self.owner.bind(name, value)
        elif holder:
            self.mention(self.follow(left), line(node), "assignment")
        self.attributes.add(name)
        return value

    def _function(self, node: SgNode) -> Ref:
        scope = Scope("function", self.scope)
        if node.kind().endswith("declaration"):
            self.bind(field_text(node, "name"), Ref(scope))
        owner = self.owner if node.kind() in ("arrow_function", "method_definition") else None
        with self.state(scope=scope, function=scope, owner=owner, probing=False):
            self._pattern(node.field("parameters") or node.field("parameter"), None)
            if promised := self.annotation(node.field("return_type")):
                scope.bind(RESULT, promised)
            if value := self.read(node.field("body")):
                scope.bind(RESULT, value)
        return Ref(scope)

    def _class(self, node: SgNode) -> Ref:
        scope = Scope("class")
        if name := field_text(node, "name"):
            self.bind(name, Ref(scope))
        for part in parts(node):
            if part.kind() == "decorator":
                self.read(part)
            for clause in parts(part) if part.kind() == "class_heritage" else ():
                if clause.kind() == "implements_clause":
                    self.read(clause)
                else:
                    scope.bases.append(self.read(clause.field("value") or clause, "subclass"))
        with self.state(owner=scope):
            for member in parts(node.field("body")):
                self._class_member(scope, member)
        return Ref(scope)

    def _class_member(self, scope: Scope, node: SgNode) -> None:
        name = field_text(node, "name") or field_text(node, "property")
        if node.kind().endswith("field_definition"):
            value = self.read(node.field("value")) or self.annotation(node.field("type"))
        else:
            value = self.read(node)
        if name:
            scope.bind(name, value)
            self.attributes.add(name)
            self.mention(Ref(scope, (INHERITED, name)), line(node), "override")

    def _if(self, node: SgNode) -> None:
        test, body = self.test(lambda: self.condition(node.field("condition"))), node.field("consequence")
        with self.state(test):
            self.read(body)
            self.read(node.field("alternative"))
        if body and test.mentions and any(part.kind() == "return_statement" for part in (body, *parts(body))):
            self.guards += (test,)  # The rest of the block is the other branch.

    def _try(self, node: SgNode) -> None:
        # A catch takes every error, so it is a fallback only if it turns to the package again.
        handler, fallback = node.field("handler"), Test()
        if handler:
            with self.state(scope=Scope("function", self.scope)):
                self._pattern(handler.field("parameter"), None)
                fallback = self.test(lambda: self.read(handler.field("body")))
            fallback.fallback = not handler.find(kind="throw_statement")
        with self.state(fallback):
            self.read(node.field("body"))
        self.read(node.field("finalizer"))


def _member_of(holder: Ref | None, name: str) -> Ref | None:
    """The default export of a package is, as a rule, the package."""
    if holder and name == "default" and isinstance(holder.root, str):
        return holder
    return holder and holder.then(name)


def _local_name(specifier: SgNode) -> str:
    return field_text(specifier, "alias") or field_text(specifier, "name")
