"""The least that a caller of the agent provides: a folder to work on, and a purse."""

from runs import files
from runs.checks.values import Check, CheckResult, TestResult
from runs.errors import UserError

TESTS = Check("tests", "test", "pytest")
APP = "import acme\n\n\ndef total(text):\n    return sum(acme.parse(text))\n"
TRACEBACK = (
    "tests/test_app.py:5: in test_total\n    assert app.total('1,2') == 3\n"
    "app.py:5: in total\n    return sum(acme.parse(text))\n"
    "E   AttributeError: module 'acme' has no attribute 'parse'"
)


def failed(messages):
    tests = {name: TestResult("failed", message) for name, message in messages.items()}
    return CheckResult(TESTS, 1, "", 1, tests=tests)


class FolderDesk:
    """Protects tests/, and its one test fails for as long as app.py calls `acme.parse`."""

    def __init__(self, root, libraries):
        self.root, self.libraries = root, libraries
        self.runs, self.required, self.reasons = [], [], {}

    def library(self, package, side):
        return self.libraries / side, [package]

    def write(self, path, content):
        if path.startswith("tests/"):
            raise UserError(f"{path} is protected.")
        if content is None:
            files.inside(self.root, path).unlink()
        else:
            files.write_bytes(self.root, path, content)

    def propose(self, path, content, reason):
        files.write_bytes(self.root, path, content)
        self.reasons[path] = reason

    def run_checks(self, tests=()):
        self.runs.append(list(tests))
        broken = "acme.parse" in files.read_text(self.root, "app.py")
        return [failed({"tests/test_app.py::test_total": TRACEBACK})] if broken else []

    def require(self, requirement):
        self.required.append(requirement)
        return f"Added {requirement}."


class Purse:
    def __init__(self, dollars=5.0):
        self.left, self.turns, self.stop = dollars, [], False

    def reserve(self, dollars):
        return min(dollars, self.left)

    def record(self, turn):
        self.turns.append(turn)
        self.left -= turn.dollars

    def cancelled(self):
        return self.stop
