import pytest

from tests.support.checking import node_bench, outcomes

BODY = """
function total(text) {
  if (!text) return acme.parse("0");
  return acme.parse(text).length;
}
const unused = () => acme.parse("1");
"""
COMMON = 'const acme = require("acme"), { DEFAULT } = require("idle");' + BODY + "exports.total = total;"
MODULE = 'import * as acme from "acme-esm"; import "idle-esm";' + BODY + "export { total };"
TESTS = """
test("fails", (t) => { throw new Error("wrong sum"); });
test("totals", (t) => { total("1,2"); PASS });
test("plain", (t) => { PASS });
test.skip("later", (t) => {});
"""
# The command, how its tests get `test`, and whether they are ES modules.
RUNNERS = {
    "jest": ("NODE_OPTIONS=--no-warnings jest --bail", "", False),
    "vitest": ("vitest run --bail 1", 'import { test } from "vitest";', True),
    "mocha": ("mocha --bail '*.test.*'", "const test = it;", False),
    "mocha-esm": ("mocha '*.test.*'", "const test = it;", True),
    "node": ("node --test", 'import { test } from "node:test";', True),
    "ava": ("ava --fail-fast", 'import ava from "ava"; const test = ava.serial;', True),
}


@pytest.fixture
def bench(sandbox, tmp_path):
    return node_bench(sandbox, tmp_path)


@pytest.mark.parametrize("runner", RUNNERS)
def test_each_runner_gives_results_and_a_trace(bench, runner):
    command, header, is_module = RUNNERS[runner]
    end, package = ("mjs", "acme-esm") if is_module else ("js", "acme")
    header += 'import { total } from "./app.mjs";' if is_module else 'const { total } = require("./app");'
    tests = (
        TESTS.replace("PASS", "t.pass();")
        if runner == "ava"
        else TESTS.replace("PASS", "").replace("(t)", "()")
    )
    files = {f"app.{end}": MODULE if is_module else COMMON, f"a.test.{end}": header + tests}
    files |= {
        f"bad.test.{end}": header + "absent();",
        "package.json": f'{{"scripts": {{"test": "{command}"}}}}',
    }
    result = bench.run("npm test", files, {(f"app.{end}", line) for line in (3, 4, 6)})
    name = f"a.test.{end}::{{}}".format
    expected = {
        name("fails"): "failed",
        name("totals"): "passed",
        name("plain"): "passed",
        name("later"): "skipped",
    }
    assert outcomes(result) == {**expected, f"bad.test.{end}": "error"}
    assert "wrong sum" in result.tests[name("fails")].message
    assert (result.trace.ran, len(result.trace.imported), result.interference) == ({package}, 2, ())
    assert result.trace.lines == {(f"app.{end}", 4)}
    assert result.tests[name("plain")].packages == set()
    totals = result.tests[name("totals")]
    assert runner == "ava" or totals.unobserved or totals.packages == {package}
    assert set(bench.run("npm test", only=[name("plain")]).tests) == {name("plain"), f"bad.test.{end}"}


@pytest.mark.parametrize(
    ("file", "source", "ran"),
    [
        ("a.js", 'require("acme").parse("1")', {"acme"}),
        ("a.mjs", 'import { parse } from "acme-esm"; parse("1")', {"acme-esm"}),
        ("a.js", 'require("acme").DEFAULT; import("acme-esm")', set()),
        ("a.js", """require("child_process").execSync(`node -e 'require("acme").parse("1")'`)""", {"acme"}),
    ],
)
def test_a_plain_script_is_traced(bench, file, source, ran):
    result = bench.run(f"node {file}", {file: source})
    assert (result.ok, result.tests, result.trace.ran) == (True, None, ran)


def test_another_version_of_the_package_does_not_count(bench):
    assert not bench.run(
        "node a.js", {"a.js": 'require("acme").parse("1")'}, versions={"acme": "2.0.0"}
    ).trace.ran


def test_an_early_exit_leaves_no_false_pass_and_equal_names_stay_apart(bench):
    tests = (
        'it("a", () => {}); it("a", () => { throw 1; }); it("b", () => process.exit(0)); it("c", () => {});'
    )
    found = outcomes(bench.run("mocha a.js", {"a.js": tests}))
    assert found == {"a.js::a": "passed", "a.js::a #2": "failed", "a.js::b": "error"}


def test_tap_is_read_from_the_output(bench):
    tests = 'require("tape")("sums", (t) => { t.ok(1, "one"); t.ok(0, "two"); t.end(); });'
    assert outcomes(bench.run("tape a.js", {"a.js": tests})) == {"sums one": "passed", "sums two": "failed"}


def test_eslint_keeps_its_rules_across_configuration_formats(bench):
    files = {"src/a.js": "missing();\n", ".eslintrc.json": '{"root": true, "rules": {"no-undef": "error"}}'}
    before = bench.run("ESLINT_USE_FLAT_CONFIG=false eslint src", files, kind="lint")
    flat = {"eslint.config.js": 'module.exports = [{ rules: { "no-undef": 2 } }];'}
    after = bench.run("eslint src", flat, kind="lint")
    assert before.findings == after.findings == ("src/a.js: no-undef 'missing' is not defined",)
    assert before.rules == after.rules == ("no-undef in src/*.js", "no-undef in src/*.js is an error")
    assert bench.run("eslint src", {"eslint.config.js": "module.exports = [{}];"}, kind="lint").rules == ()


def test_tsc_and_prettier_findings(bench):
    [finding] = bench.run(
        "tsc --noEmit --types acme a.ts --lib es5",
        {"a.ts": "let a:number=''", "node_modules/acme/index.d.ts": ""},
        kind="types",
    ).findings
    assert finding.startswith("a.ts: TS2322 Type 'string'")
    assert bench.run("prettier --check a.ts", kind="lint").findings == ("a.ts: warn",)


def test_tests_that_ava_never_finishes_are_errors(bench):
    tests = 'import test from "ava"; test("hangs", () => new Promise((done) => setTimeout(done, 1e6)));'
    assert outcomes(bench.run("ava --timeout=6s", {"a.test.mjs": tests})) == {"a.test.mjs::hangs": "error"}


def test_node_test_credits_what_ran_to_the_test_that_ran_it(bench):
    tests = 'const test = require("node:test"), acme = require("acme");\ntest("first", async () => {});\n'
    tests += 'test("second", async (t) => { await t.test("inner", () => {});\nacme.parse("1"); throw 1; });\n'
    second = bench.run("node --test", {"a.test.js": tests}, {("a.test.js", 4)}).tests["a.test.js::second"]
    assert second.lines == {("a.test.js", 4)} and (second.unobserved or second.packages == {"acme"})


def test_node_test_without_its_command_line(bench):
    tests = 'const { describe, it } = require("node:test"); describe("a", () => { it("b", () => {}); });'
    assert outcomes(bench.run("node a.js", {"a.js": tests})) == {"a.js::a b": "passed"}


@pytest.mark.parametrize(
    "command", ["jest -i", "vitest run --globals --no-file-parallelism", "mocha '*.test.js'"]
)
def test_importing_again_and_inside_tests_is_not_running(bench, command):
    tests = 'require("idle"); it("a", () => { require("acme").DEFAULT; }); it("b", () => {});'
    result = bench.run(command, {"a.test.js": tests, "b.test.js": tests})
    assert (result.ok, result.trace.imported, result.trace.ran) == (True, {"acme", "idle"}, set())


def test_lines_of_typescript_are_found_through_the_source_map(bench):
    app = 'import acme from "acme";\ninterface A {\n  a: 1;\n}\n\nexport function f(n: number) {\n'
    app += '  if (n)\n    acme.parse("1");\n  else\n    acme.parse("2");\n}\n'
    tests = 'import { f } from "./app"; it("a", () => f(1));'
    result = bench.run(
        "vitest run --globals", {"app.ts": app, "a.test.ts": tests}, {("app.ts", 8), ("app.ts", 10)}
    )
    assert (result.trace.lines, result.trace.ran) == ({("app.ts", 8)}, {"acme"})


def test_watching_a_line_leaves_the_files_other_functions_free_to_be_optimised(bench):
    script = 'function hot(n) { return n + 1; }\nfunction cold() { require("acme").parse("1"); }\n'
    script += "%PrepareFunctionForOptimization(hot); hot(1); %OptimizeFunctionOnNextCall(hot); hot(2);\n"
    script += "console.log(Boolean(%GetOptimizationStatus(hot) & 16));"  # The bit for optimised code.
    result = bench.run("node --allow-natives-syntax a.js", {"a.js": script}, {("a.js", 2)})
    assert result.output == "true\n"
