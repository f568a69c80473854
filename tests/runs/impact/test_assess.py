import json

import pytest

from runs.ecosystems.installing import Installed
from runs.impact.assess import assess
from runs.impact.uses import find_uses
from tests.support.repos import lay

PARSE = "def parse(text):\n    return text.split()\n"
CALL = "import acme\nacme.parse('x')"
CLIENT = "class Client:\n    def get(self, url): pass\n"
GET = "import acme\nacme.Client().get('x')"


@pytest.fixture
def changes(tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")

    def install(ecosystem, version, files):
        root = tmp_path_factory.mktemp("package")
        if ecosystem == "python":
            lay(root / "acme", files if isinstance(files, dict) else {"__init__.py": files})
        else:
            lay(root, {"package.json": "{}", **(files if isinstance(files, dict) else {"index.js": files})})
        return Installed("acme", version, root, "", ("acme",))

    def run(source, old, new, ecosystem="python", prepare=lambda root: None):
        before, after = install(ecosystem, "1.0", old), install(ecosystem, "2.0", new)
        prepare(after.root)
        repo = lay(tmp_path_factory.mktemp("repo"), {"app.py" if ecosystem == "python" else "app.ts": source})
        impact = assess(
            find_uses(repo, ".", ecosystem, [before]), ecosystem, before, after, cache, notes=False
        )
        return list(dict.fromkeys(item.change for item in impact.affected))

    return run


def kinds(changes):
    return [change.kind for change in changes]


def test_a_removed_function_is_matched_with_its_replacement(changes):
    [change] = changes(CALL, PARSE, PARSE.replace("parse", "loads") + "def other(): return 1\n")
    assert (change.symbol, change.kind, change.replacements) == ("acme.parse", "removed", ("acme.loads",))


def test_a_moved_function_is_found(changes):
    assert changes(CALL, PARSE, {"__init__.py": "", "text.py": PARSE})[0].replacements == ("acme.text.parse",)


@pytest.mark.parametrize(
    ("source", "old", "new"),
    [
        (GET, CLIENT, "class Client: pass"),
        ("import acme.text", {"__init__.py": "", "text.py": ""}, ""),
        (CALL, PARSE, "def __getattr__(name):\n if name == 'x': return 1\n raise AttributeError(name)"),
        (CALL, PARSE, "GONE = {'parse': 'Gone'}\ndef __getattr__(n):\n if n in GONE: raise X\n return f(n)"),
        (CALL, "def __getattr__(name):\n if name != 'parse': raise AttributeError\n return len", ""),
        (CALL, PARSE, {"__init__.py": "from .core import *", "core.py": "x = 1"}),
    ],
)
def test_certain_removals(changes, source, old, new):
    assert kinds(changes(source, old, new)) == ["removed"]


@pytest.mark.parametrize(
    "new",
    [
        "def __getattr__(name): return load(name)",
        "from lazy import attach\n__getattr__, __dir__ = attach(__name__)",
        "from elsewhere import *",
        "from elsewhere import parse",
        "for name in NAMES: globals()[name] = len",
        "import sys\nsys.modules[__name__] = Proxy()",
        "parse, dump = make()",
        "def setup():\n global parse\n parse = len\nsetup()",
        "install(__name__)",
        "def (",
        {"__init__.py": "from .core import *", "core.py": PARSE},
        {"__init__.py": "from ._c import *", "_c.cpython-312-x86_64-linux-gnu.so": "\0"},
        {"__init__.cpython-312-x86_64-linux-gnu.so": "\0"},
        {"__init__.py": "from . import late", "late.py": "import acme\nacme.parse = len"},
        {"__init__.py": "from . import late", "late.py": "import acme\nsetattr(acme, name(), len)"},
    ],
)
def test_a_dynamic_module_never_gives_a_removal(changes, new):
    assert "removed" not in kinds(changes(CALL, PARSE, new))


@pytest.mark.parametrize(
    "new",
    [
        "class Client:\n def __getattr__(self, name): pass",
        "from elsewhere import Base\nclass Client(Base): pass",
        "class Client(metaclass=Meta): pass",
        "@add_methods\nclass Client: pass",
        "class Client(dict): pass",
        "class Client:\n def open(self): self.get = len",
        "class Client: pass\nClient.get = len",
        "class Client: pass\nfor name in NAMES: setattr(Client, name, len)",
        CLIENT.replace("Client", "Base") + "class Client(Base): pass",
    ],
)
def test_a_dynamic_class_never_gives_a_removal(changes, new):
    assert "removed" not in kinds(changes(GET, CLIENT, new))


@pytest.mark.parametrize(
    ("call", "parameters", "details"),
    [
        ("'x', strict=True", "text", ["No longer takes `strict`; The signature is now `(text)`."]),
        ("'x'", "text", []),
        ("'x'", "source, strict=False, extra=1", []),
        (
            "'x'",
            "text, mode, strict=False",
            ["Now requires `mode`; The signature is now `(text, mode, strict)`."],
        ),
        (
            "'x', True",
            "text, *, strict=False",
            ["No longer takes 2 positional arguments; The signature is now `(text, *, strict)`."],
        ),
        ("'x'", "text, strict=True", ["The default of `strict` went from False to True."]),
        ("'x', strict=False", "text, strict=True", []),
    ],
)
def test_a_new_signature_affects_only_the_calls_that_it_breaks(changes, call, parameters, details):
    old, new = "def parse(text, strict=False): pass", f"def parse({parameters}): pass"
    assert [change.detail for change in changes(f"import acme\nacme.parse({call})", old, new)] == details


@pytest.mark.parametrize("new", ["class Client: pass", CLIENT.replace("url", "url, context")])
def test_an_override_of_a_lost_or_widened_hook_is_changed(changes, new):
    source = "import acme\nclass Mine(acme.Client):\n def get(self, url): pass\n def own(self): pass"
    assert kinds(changes(source, CLIENT, new)) == ["changed"]


@pytest.mark.parametrize(
    "new",
    [
        "@deprecated('Use `loads`.')\ndef parse(text): pass",
        "def parse(text):\n warnings.warn('Use loads instead', DeprecationWarning)",
    ],
)
def test_only_a_fresh_deprecation_is_reported(changes, new):
    assert [(each.kind, each.replacements) for each in changes(CALL, PARSE, new)] == [
        ("deprecated", ("loads",))
    ]
    assert changes(CALL, new, new) == []


def test_a_package_of_the_same_name_and_version_gets_its_own_result(changes):
    assert [kinds(changes(CALL, PARSE, new)) for new in (PARSE, "", "", PARSE)] == [
        [],
        ["removed"],
        ["removed"],
        [],
    ]


def test_no_link_is_followed_and_no_code_is_run(changes, tmp_path):
    lay(tmp_path, {"secret.py": "@deprecated('secret')\ndef parse(text): pass"})
    new = f"open({str(tmp_path / 'ran')!r}, 'w')\nfrom .core import parse"
    found = changes(
        CALL, PARSE, new, prepare=lambda root: (root / "acme/core.py").symlink_to(tmp_path / "secret.py")
    )
    assert (found, (tmp_path / "ran").exists()) == ([], False)


STUB = (
    "function gone(a, b) { return function () { throw new Error(a + ' is removed. Use ' + b + ' instead') } }"
)


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ("exports.loads = function (text) {}", ["removed"]),
        ("module.exports = {loads}", ["removed"]),
        ("export function loads(text) {}", ["removed"]),
        (f"{STUB}\nmodule.exports.parse = gone('parse', 'loads')", ["removed"]),
        ("/** @deprecated Use `loads` */\nexport function parse(text) {}", ["deprecated"]),
        ({"index.js": "x()", "index.d.ts": "export function parse(a: string, b: string): void"}, []),
        ({"index.js": "export * from './a.js'", "a.js": "export const parse = 1"}, []),
        ("export * from 'elsewhere'", []),
        ("exports.loads = 1; Object.assign(exports, more)", []),
        ("module.exports = {loads, ...more}", []),
        ("module.exports = make()", []),
        ("const api = module.exports = {loads}; api[name] = f", []),
        ("(function (e) { e.parse = 1 })(exports)", []),
    ],
)
def test_javascript_exports(changes, new, expected):
    source = "import {parse} from 'acme'\nparse('x')"
    assert kinds(changes(source, "exports.parse = function (text) {}", new, "javascript")) == expected


def test_a_subpath_that_is_no_longer_exported_is_removed(changes):
    old = {"index.js": "", "v4.js": "module.exports = 1"}
    new = {**old, "package.json": json.dumps({"exports": {".": "./index.js"}})}
    assert kinds(changes("require('acme/v4')", old, new, "javascript")) == ["removed"]


def test_exports_are_read_through_a_choice_of_builds(changes):
    def build(name):
        entry = "if (debug) { module.exports = require('./dev') } else { module.exports = require('./min') }"
        return {
            "index.js": entry,
            "dev.js": f"(function () {{ exports.{name} = f }})()",
            "min.js": f"exports.{name}=f",
        }

    source = "require('acme').parse()"
    assert kinds(changes(source, build("parse"), build("loads"), "javascript")) == ["removed"]
    assert changes(source, build("parse"), build("parse"), "javascript") == []
