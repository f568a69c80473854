import runpy
import sys
from pathlib import Path

import pytest

from runs.ecosystems.installing import Installed
from runs.impact.uses import find_uses
from tests.support.repos import lay


def package(name, *modules):
    return Installed(name, "1", Path("unused"), "", modules or (name,))


def uses_in(tmp_path, files, *packages, **options):
    ecosystem = "python" if any(name.endswith(".py") for name in files) else "javascript"
    return find_uses(lay(tmp_path, files), ".", ecosystem, packages or [package("acme")], **options)


def calls(uses):
    return [use.symbol for use in uses if use.kind == "call"]


@pytest.mark.parametrize(
    ("source", "symbol"),
    [
        ("import acme as a\na.parse()", "acme.parse"),
        ("import acme.text\nimport acme.other\nacme.text.parse()", "acme.text.parse"),
        ("from acme import parse as p\nq = p\nq()", "acme.parse"),
        ("from acme import *\nparse()\nprint()", "acme.parse"),
        ("import acme\n@acme.parse\ndef f(): pass", "acme.parse"),
        ("import acme\ngetattr(acme, 'parse')()", "acme.parse"),
        ("import importlib\nimportlib.import_module('acme.text').parse()", "acme.text.parse"),
        ("import acme\ndef f(c: 'acme.Client'): c.get()", "acme.Client.get"),
        ("import acme\ndef f(c: acme.Client | None): c.get()", "acme.Client.get"),
        ("import acme\nclass A(acme.Base):\n def f(self): self.get()", "acme.Base.get"),
        ("import acme\nclass A(acme.Base):\n def get(self): super().get()", "acme.Base.get"),
        ("import acme\nclass A(acme.Base): pass\nclass B(A): pass\nB.make()", "acme.Base.make"),
        (
            "import acme\nclass A:\n def f(self): self.c.get()\n def g(self, c: acme.C): self.c = c",
            "acme.C.get",
        ),
        (
            "import acme\ndef f[T](x: T):\n return f'{x['a']}{acme.parse()}'\ntype X[T] = list[T]",
            "acme.parse",
        ),
        ("\ufeffimport acme\r\nacme.parse()\r\n", "acme.parse"),
    ],
)
def test_python_calls_are_traced_to_the_package(tmp_path, source, symbol):
    assert calls(uses_in(tmp_path, {"app.py": source})) == [symbol]


@pytest.mark.parametrize(
    "source",
    [
        "import acme\ndef f(acme): acme.parse()",
        "import acme\n[acme.parse() for acme in ()]",
        "from acme import *\ndef parse(): pass\nparse()",
        "import acme\nclass A(acme.Base):\n def get(self): self.get()",
        "import acme_extras as acme\nacme.parse()",
    ],
)
def test_other_things_of_the_same_name_are_not_uses(tmp_path, source):
    assert calls(uses_in(tmp_path, {"app.py": source})) == []


def test_reexports_are_followed_through_cycles(tmp_path):
    files = {
        "src/app/__init__.py": "from .compat import *\nfrom . import views",
        "src/app/compat.py": "from app import *\nfrom acme import parse as load, Client\nclient = Client()",
        "src/app/views.py": "from . import compat\ncompat.client.get(timeout=1)",
        "tests/test_app.py": "from app import load\nload('x')",
    }
    found = {(use.file, use.symbol, use.keywords) for use in uses_in(tmp_path, files) if use.kind == "call"}
    assert ("tests/test_app.py", "acme.parse", ()) in found
    assert ("src/app/views.py", "acme.Client.get", ("timeout",)) in found


def test_import_names_and_namespaces_map_to_distributions(tmp_path):
    source = (
        "import yaml\nfrom cloud import store, queue, other\nyaml.load()\nstore.put()\nqueue.pop()\nother.f()"
    )
    packages = package("pyyaml", "yaml"), package("a", "cloud.store"), package("b", "cloud.queue")
    found = uses_in(tmp_path, {"app.py": source}, *packages)
    assert [use.package for use in found if use.kind == "call"] == ["pyyaml", "a", "b"]


def test_hooks_and_option_classes_are_overrides(tmp_path):
    source = "import acme\nclass A(acme.Model):\n def clean(self): pass\n class Config:\n  orm_mode = True"
    found = {use.symbol for use in uses_in(tmp_path, {"app.py": source}) if use.kind == "override"}
    assert found == {"acme.Model.clean", "acme.Model.Config", "acme.Model.Config.orm_mode"}


@pytest.mark.parametrize(
    ("file", "source", "patched"),
    [
        ("a.py", "import acme\nacme.parse = acme.loads", True),
        ("a.py", "import acme\nsetattr(acme, 'parse', len)", True),
        ("a.py", "import acme\nacme.__dict__['parse'] = len", True),
        ("a.py", "import acme\nvars(acme).update(parse=len)", True),
        ("a.py", "import sys\nsys.modules['acme'].parse = len", True),
        ("a.py", "import sys\nsys.modules['acme.old'] = sys", True),
        ("a.py", "from acme import Client\nClient.get = len", True),
        ("a.py", "import acme\nc = acme.Client()\nc.timeout = 1", False),
        ("a.py", "import acme\nclass A(acme.Base): pass\nA.limit = 1", False),
        ("a.js", "const a = require('acme'); a.parse = a.loads", True),
        ("a.js", "require('acme')['parse'] = f", True),
        ("a.js", "const a = require('acme'); Object.assign(a, {parse: f})", True),
        ("a.js", "const a = require('acme'); const c = new a.Client(); c.timeout = 1", False),
    ],
)
def test_writing_onto_the_package_is_an_assignment(tmp_path, file, source, patched):
    assert any(use.kind == "assignment" for use in uses_in(tmp_path, {file: source})) == patched


@pytest.mark.parametrize(
    ("source", "guarded"),
    [
        ("if hasattr(acme, 'loads'): acme.loads()\nelse: acme.parse()", True),
        ("NEW = acme.__version__.startswith('2')\nif not NEW: acme.parse()", True),
        ("from importlib.metadata import version\nif version('acme') < '2': acme.parse()", True),
        ("def f():\n if acme.VERSION >= (2,): return acme.loads()\n return acme.parse()", True),
        ("try: from acme import loads as f\nexcept ImportError: from acme import parse as f\nf()", True),
        ("try: acme.parse()\nexcept AttributeError: acme.loads()", True),
        ("try: from acme import parse\nexcept ImportError: parse = None\nif parse: parse()", True),
        ("try: from acme import parse\nexcept ImportError: parse = None\nparse()", False),
        ("try: acme.parse()\nexcept Exception: pass", False),
        ("def f():\n try: return acme.parse()\n except AttributeError: return {}", False),
        ("try: acme.parse()\nexcept: log(); x = default()", False),
        ("try: acme.parse()\nexcept Exception: raise acme.Error()", False),
        ("import sys\nif sys.version_info > (3,): acme.parse()", False),
        ("if acme.ready(): acme.parse()", False),
        ("if hasattr(acme.Client(), 'x'): acme.parse()", False),
        ("def f():\n if not getattr(acme.conf.settings, 'USE_TZ', False): return\n acme.parse()", False),
        ("from acme import g\nif hasattr(g, 'user'): acme.parse()", False),
        ("if not hasattr(acme.models, 'JSONField'): acme.parse()", True),
        ("if not hasattr(acme.Client, 'fetch'): acme.parse()", True),
    ],
)
def test_only_a_real_fallback_or_version_test_guards(tmp_path, source, guarded):
    found = uses_in(tmp_path, {"app.py": f"import acme\n{source}"})
    assert [use.guarded for use in found if use.symbol == "acme.parse" and use.kind == "call"] == [guarded]


@pytest.mark.parametrize(("maker", "found"), [("parse_obj", [False]), ("schema", []), ("from_own", [])])
def test_an_inherited_constructor_probably_gives_an_instance(tmp_path, maker, found):
    source = f"import acme\nclass A(acme.Base):\n def from_own(): return {{}}\na = A.{maker}()\na.dict()"
    uses = uses_in(tmp_path, {"app.py": source})
    assert [use.certain for use in uses if use.symbol == "acme.Base.dict"] == found


def test_a_question_about_a_module_guards_its_own_names(tmp_path):
    source = "from acme import random\nif not hasattr(random, 'rng'): random.seed()"
    found = uses_in(tmp_path, {"app.py": source})
    assert [use.guarded for use in found if use.symbol == "acme.random.seed"] == [True]


def test_a_tracer_sees_exactly_the_lines_of_uses_that_run(tmp_path):
    source = """from typing import TYPE_CHECKING
from json import (
    dumps,
)
import json
if TYPE_CHECKING:
    from json import JSONDecoder
def f():
    local: json.JSONEncoder
    return [
        (
            json
        )
        .loads("1"),
    ]
f()
"""
    found, seen = uses_in(tmp_path, {"app.py": source}, package("json")), set()

    def trace(frame, event, _):
        if frame.f_code.co_filename.endswith("app.py"):
            seen.add(frame.f_lineno)
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    runpy.run_path(str(tmp_path / "app.py"))
    sys.settrace(before)
    assert [(use.line in seen, use.runs) for use in found] == [(True, True)] * 2 + [(False, False)] * 2 + [
        (True, True)
    ]


def test_nested_projects_environments_and_links_are_left_out(tmp_path):
    outside = lay(tmp_path / "outside", {"secret.py": "import acme"})
    files = dict.fromkeys(["app.py", "nested/a.py", "env/pyvenv.cfg", "env/a.py"], "import acme")
    root = lay(tmp_path / "repo", files)
    (root / "file.py").symlink_to(outside / "secret.py")
    (root / "folder").symlink_to(outside)
    assert [use.file for use in find_uses(root, ".", "python", [package("acme")], ["nested"])] == ["app.py"]


@pytest.mark.parametrize("source", ["import acme\ndef (", "import acme\nx = " + "1 + " * 5000 + "1"])
def test_a_file_that_cannot_be_parsed_is_reported(tmp_path, source):
    assert [use.kind for use in uses_in(tmp_path, {"app.py": source})] == ["unread"]


@pytest.mark.parametrize(
    ("file", "source", "symbol"),
    [
        ("a.js", "const a = require('acme'); a.parse()", "acme.parse"),
        ("a.js", "const {parse: p} = require('acme'); p()", "acme.parse"),
        ("a.js", "require('acme/fp')['parse']()", "acme/fp.parse"),
        ("a.mjs", "import a, {parse as p} from 'acme'; p()", "acme.parse"),
        ("a.mjs", "import * as a from 'acme'; a?.parse()", "acme.parse"),
        ("a.mjs", "const {default: a} = await import('acme'); a.parse()", "acme.parse"),
        ("a.ts", "import a = require('acme'); (a as any).parse()", "acme.parse"),
        ("a.ts", "import {Client} from 'acme'; function f(c: Client) { c.get() }", "acme.Client.get"),
        ("a.js", "import {Base} from 'acme'; class A extends Base { f() { this.get() } }", "acme.Base.get"),
        ("a.ts", "import {Base} from 'acme'; class A extends Base<X> { f() { super.f() } }", "acme.Base.f"),
        ("a.tsx", "import {Switch} from 'acme'; const x = <Switch><p/></Switch>", "acme.Switch"),
        ("a.vue", "<p/>\n<script setup>\nimport a from 'acme'\na.parse()\n</script>", "acme.parse"),
        ("a.js", "const a = require('acme'); function f(a) { a.other() }; a.parse()", "acme.parse"),
    ],
)
def test_javascript_calls_are_traced_to_the_package(tmp_path, file, source, symbol):
    assert calls(uses_in(tmp_path, {file: source})) == [symbol]


def test_javascript_reexports_are_followed(tmp_path):
    files = {
        "tsconfig.json": '{"compilerOptions": {"paths": {"@/*": ["./lib/*"]}}, /* comment */}',
        "lib/index.ts": "export * from './b.js'; export {one as uno} from 'acme'",
        "lib/b.ts": "import a from 'acme'; export const two = a.two; export default a",
        "lib/c.js": "const {three} = require('acme'); module.exports = {three}",
        "main.ts": "import {uno, two} from '@/index'; import b from './lib/b'; import c from './lib/c'\n"
        "uno(); two(); c.three(); b.four()",
    }
    assert calls(uses_in(tmp_path, files)) == ["acme.one", "acme.two", "acme.three", "acme.four"]


def test_types_never_run(tmp_path):
    source = "import type {A} from 'acme'\nimport {type B, c} from 'acme'\nlet x: A = c()"
    found = uses_in(tmp_path, {"a.ts": source})
    assert {use.symbol for use in found if use.runs} == {"acme.c"}
    assert {use.symbol for use in found if not use.runs} == {"acme.A", "acme.B"}


@pytest.mark.parametrize(
    ("source", "guarded"),
    [
        ("a.loads ? a.loads() : a.parse()", True),
        ("if (typeof a.parse === 'function') { a.parse() }", True),
        ("try { a.parse() } catch { a.loads() }", True),
        ("try { a.parse() } catch (error) { console.log(error) }", False),
        ("if (a.ready()) a.parse()", False),
    ],
)
def test_javascript_guards(tmp_path, source, guarded):
    found = uses_in(tmp_path, {"a.js": f"const a = require('acme')\n{source}"})
    assert [use.guarded for use in found if use.symbol == "acme.parse" and use.kind == "call"] == [guarded]
