"""Records what the statements of a Python file bind, and what guards them."""

import ast
from collections.abc import Sequence

from runs.impact.names import INHERITED, RESULT, Ref, Test
from runs.impact.python.expressions import Expressions, first_line, last_name, literal
from runs.impact.python.syntax import Function
from runs.impact.values import INSTANCE

MISSING = {"ImportError", "ModuleNotFoundError", "AttributeError"}


class Statements(Expressions):
    def block(self, body: Sequence[ast.stmt]) -> None:
        guards = self.guards
        for node in body:
            self._statement(node)
        self.guards = guards

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Import() | ast.ImportFrom():
                self._import(node)
            case ast.Assign() | ast.AnnAssign() | ast.AugAssign():
                self._assignment(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._function(node)
            case ast.ClassDef():
                self._class(node)
            case ast.If():
                self._if(node)
            case ast.Try() | ast.TryStar():
                self._try(node)
            case ast.Return():
                self.scope.bind(RESULT, self.read(node.value))
            case ast.Global() | ast.Nonlocal():
                self._shared(node)
            case _:
                self._parts(node)

    def _parts(self, node: ast.AST) -> None:
        """Loops, `with`, `match` and the simple statements."""
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.stmt):
                self._statement(child)
            elif isinstance(child, ast.withitem):
                entered = self.read(child.context_expr)
                if child.optional_vars:  # `__enter__` usually gives the object itself, but need not.
                    self._assign(child.optional_vars, entered and entered.doubted())
            elif isinstance(getattr(child, "ctx", None), ast.Store | ast.Del):
                self._assign(child, None)
            elif isinstance(child, ast.expr):
                self.read(child)
            else:
                if isinstance(child, ast.MatchAs | ast.MatchStar) and child.name:
                    self.bind(child.name, None)
                self._parts(child)

    def _shared(self, node: ast.Global | ast.Nonlocal) -> None:
        outer = self.module if isinstance(node, ast.Global) else self.scope.parent or self.module
        for name in node.names:
            self.scope.names[name] = outer.names.setdefault(name, [])

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                ref = self.modules.find(self.file, alias.name)
                top = alias.name.partition(".")[0]
                self.bind(alias.asname or top, ref if alias.asname else self.modules.find(self.file, top))
            else:
                ref = self.modules.find(self.file, node.module or "", node.level)
                if alias.name == "*":
                    self.scope.stars.append(ref and ref._replace(guards=self.guards))
                else:
                    ref = ref and ref.then(alias.name)
                    self.bind(alias.asname or alias.name, ref)
            self.mention(ref, node.lineno, "import")

    def _assignment(self, node: ast.Assign | ast.AnnAssign | ast.AugAssign) -> None:
        start = len(self.mentions)
        value = self.read(node.value)
        test = self.test_since(start)
        if isinstance(node, ast.AnnAssign):
            value = self.annotation(node.annotation) or value
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            if isinstance(target, ast.Name):
                self._override(target.id, node.lineno, runs=node.value is not None)
                if test.mentions and isinstance(
                    node.value, ast.Compare | ast.Call | ast.BoolOp | ast.Subscript
                ):
                    self.scope.tests.setdefault(target.id, test)
                if isinstance(node.value, ast.Constant) and node.value.value is None and not value:
                    self.scope.names.setdefault(target.id, [])  # A placeholder casts no doubt.
                    continue
            self._assign(target, None if isinstance(node, ast.AugAssign) else value)

    def _assign(self, target: ast.AST, value: Ref | None) -> None:
        match target:
            case ast.Name():
                self.bind(target.id, value)
            case ast.Attribute(value=ast.Name(id="self" | "cls")) if self.owner:
                self.attributes.add(target.attr)
                self.owner.bind(target.attr, value)
            case ast.Attribute():
                self.attributes.add(target.attr)
                self.write(self.follow(target.value), target.attr, first_line(target))
            case ast.Subscript() if holder := self.namespace(target.value):
                self.write(holder, literal(target.slice), target.lineno)
            case ast.Subscript():
                self.write(self.follow(target), None, target.lineno)
            case ast.Tuple() | ast.List():
                for element in target.elts:
                    self._assign(element, None)
            case ast.Starred():
                self._assign(target.value, None)

    def _override(self, name: str, line: int, runs: bool = True, **parameters: object) -> None:
        if self.scope.kind == "class":
            self.attributes.add(name)
            if self.scope.bases and runs:
                self.mention(Ref(self.scope, (INHERITED, name)), line, "override", **parameters)

    def _decorate(self, decorators: Sequence[ast.expr]) -> None:
        for decorator in decorators:
            if isinstance(decorator, ast.Call):
                self.read(decorator)
            else:
                self.mention(self.follow(decorator), first_line(decorator), "call", positional=1)

    def _function(self, node: Function) -> None:
        self._decorate(node.decorator_list)
        names = tuple(argument.arg for argument in (*node.args.args, *node.args.kwonlyargs))
        self._override(node.name, node.lineno, keywords=names, unpacked=bool(node.args.kwarg))
        scope, decorators = self.inner("function"), {last_name(each) for each in node.decorator_list}
        self.parameters(node.args, scope)
        owner = self.scope if self.scope.kind == "class" else self.owner
        if self.scope is owner and "staticmethod" not in decorators:
            for receiver in (*node.args.posonlyargs, *node.args.args)[:1]:
                scope.names[receiver.arg] = [Ref(self.scope, () if receiver.arg == "cls" else (INSTANCE,))]
        if promised := self.annotation(node.returns):
            scope.bind(RESULT, promised)
        if decorators & {"property", "cached_property"}:
            self.bind(node.name, Ref(scope, (INSTANCE,)))
        else:
            self.bind(node.name, Ref(scope, certain=decorators <= {"staticmethod", "classmethod"}))
        with self.state(scope=scope, owner=owner):
            self.block(node.body)

    def _class(self, node: ast.ClassDef) -> None:
        self._decorate(node.decorator_list)
        self._override(node.name, node.lineno)
        scope = self.inner("class")
        for base in node.bases:
            if isinstance(base, ast.Subscript):
                self.annotation(base.slice)
                base = base.value
            if last_name(base) not in ("object", "Generic", "ABC"):
                scope.bases.append(self.read(base, "subclass"))
        for keyword in node.keywords:
            self.read(keyword.value)
        if self.scope.kind == "class" and self.scope.bases and not node.bases:
            scope.bases.append(Ref(self.scope, (INHERITED, node.name)))  # Options, such as Config or Meta.
        self.bind(node.name, Ref(scope))
        with self.state(scope=scope):
            self.block(node.body)

    def _if(self, node: ast.If) -> None:
        test = self.test(lambda: self.read(node.test))
        typing = last_name(node.test) == "TYPE_CHECKING"
        negated = isinstance(node.test, ast.UnaryOp) and last_name(node.test.operand) == "TYPE_CHECKING"
        with self.state(test, runs=self.runs and not typing):
            self.block(node.body)
        with self.state(test, runs=self.runs and not negated):
            self.block(node.orelse)
        if test.mentions and isinstance(node.body[-1], ast.Return | ast.Continue):
            self.guards += (test,)  # The rest of the block is the other branch.

    def _try(self, node: ast.Try | ast.TryStar) -> None:
        fallbacks = [self._handler(handler) for handler in node.handlers]
        optional = any(_caught(each) & MISSING for each in node.handlers) and _only_imports(node.body)
        start = len(self.mentions)
        with self.state(*fallbacks):
            self.block([*node.body, *node.orelse])
        if optional and (flags := [name for each in node.handlers for name in _assigned(each.body)]):
            # The import may fail, but what it binds is safe only behind a test of the flag.
            always = Test(always=True)
            self.scope.tests.update(dict.fromkeys(flags, always))
            self.mentions[start:] = [each._replace(guards=(always,)) for each in self.mentions[start:]]
        self.block(node.finalbody)

    def _handler(self, handler: ast.ExceptHandler) -> Test:
        """Reads a handler, and gives the guard that it is for the code that was tried."""
        self.read(handler.type)
        if handler.name:
            self.bind(handler.name, None)
        caught = _caught(handler)
        replaces = any(_replaces(statement) for statement in handler.body)
        start = len(self.mentions)
        with self.state(Test(always=bool(caught & MISSING))):
            self.block(handler.body)
        if replaces and caught & MISSING:
            return Test(always=True)
        gives_up = isinstance(handler.body[-1], ast.Raise)
        if caught & {*MISSING, "TypeError", "Exception", "BaseException"} and not gives_up:
            return Test(self.mentions[start:], fallback=True)
        return Test()


def _caught(handler: ast.ExceptHandler) -> set[str]:
    return {last_name(node) for node in ast.walk(handler.type)} if handler.type else {"BaseException"}


def _replaces(node: ast.stmt) -> bool:
    """Whether a handler's statement supplies another implementation, as opposed to an empty value."""
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.Return):
        called = node.value.func if isinstance(node.value, ast.Call) else node.value
        return last_name(called) not in ("", "dict", "list", "set", "tuple", "str")
    return isinstance(node, ast.Import | ast.ImportFrom | Function | ast.ClassDef | ast.Try)


def _only_imports(body: Sequence[ast.stmt]) -> bool:
    return not any(isinstance(node, ast.Call) for statement in body for node in ast.walk(statement))


def _assigned(body: Sequence[ast.stmt]) -> list[str]:
    targets = [target for node in body if isinstance(node, ast.Assign) for target in node.targets]
    return [target.id for target in targets if isinstance(target, ast.Name)]
