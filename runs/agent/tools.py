"""Carries out the model's calls. Whatever goes wrong with one is told to the model, and the run goes on."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from runs import files
from runs.agent import calls, editing
from runs.agent.failures import causes
from runs.agent.shelf import Shelf
from runs.agent.text import clip, take
from runs.agent.values import Desk, Report
from runs.errors import UserError
from runs.redact import MASK, Redactor

RESULT_TOKENS, FAILURE_TOKENS = 14_000, 4_000
VERSIONS = r"[\w.*+!<>=~^|, -]"
REQUIREMENT = re.compile(
    rf"(@[a-z0-9][\w.-]*/)?[a-z0-9][\w.-]*(\[[\w,. -]+\])?( *[<>=!~]{VERSIONS}+|@(?![. ]){VERSIONS}+)?",
    re.ASCII | re.IGNORECASE,
)
NOT_PLAIN = re.compile(r"\.(whl|zip|tgz|tar|gz|bz2|xz)\b| -[\w-]", re.IGNORECASE)  # An archive, or a flag.


class Toolbox:
    """Has one method for each name in `calls.CALLS`."""

    def __init__(self, desk: Desk, redact: Redactor) -> None:
        self.desk = desk
        self.redact = redact
        self.project = Shelf(desk.root, redact)
        self.report: Report | None = None  # The latest, even if the checks then turned it down.
        self.finished = False
        self._passing = False  # All checks have passed since the last change.

    def answer(self, call: Mapping[str, Any], earlier: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """The result block for a call. `earlier` holds the results of those before it in the same turn."""
        try:
            if call["name"] == "finish" and any(result["is_error"] for result in earlier):
                raise UserError("Not finished, since a call before this one failed.")
            text, failed = self._run(call["name"], call["input"]), False
        except UserError as error:
            text, failed = str(error), True
        except (OSError, UnicodeError) as error:
            text, failed = getattr(error, "strerror", None) or str(error), True  # Without the host's path.
        text = self.redact(text).encode(errors="replace").decode()
        content = clip(text, RESULT_TOKENS) if failed else text or "Nothing."
        return {"type": "tool_result", "tool_use_id": call["id"], "content": content, "is_error": failed}

    def _run(self, name: str, arguments: object) -> str:
        if name not in calls.CALLS:
            raise UserError(f"There is no such tool. Use one of: {', '.join(calls.CALLS)}.")
        try:
            call = calls.CALLS[name].model_validate(arguments)
        except ValidationError as error:
            faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()]
            raise UserError(f"Bad input. {'; '.join(faults)}") from None
        text: str = getattr(self, name)(call)
        return text

    def _shelf(self, call: calls.Look) -> Shelf:
        if not call.package:
            return self.project
        folder, names = self.desk.library(call.package, call.version)
        return Shelf(folder, self.redact, names)

    def list_files(self, call: calls.ListFiles) -> str:
        return self._shelf(call).listing(call.path)

    def search(self, call: calls.Search) -> str:
        return self._shelf(call).search(call.pattern, call.path, call.context)

    def read_file(self, call: calls.ReadFile) -> str:
        return self._shelf(call).read(call.path, call.start, call.end)

    def edit(self, call: calls.Edit) -> str:
        faults = []
        for number, edit in enumerate(call.edits, 1):
            try:
                self._write(
                    edit.path, editing.replaced(self.project.data(edit.path), edit.old, edit.new, edit.all)
                )
            except UserError as error:
                faults.append(f"Edit {number} ({edit.path}) was not made: {error}")
        made = f"Made {len(call.edits) - len(faults)} of {len(call.edits)} edits."
        if faults:
            raise UserError("\n".join([made, *faults]))
        return made

    def write_file(self, call: calls.WriteFile) -> str:
        before = self.project.data(call.path) if files.inside(self.desk.root, call.path).exists() else b""
        text = before.decode(errors="replace")
        if MASK in call.content and self.redact(text) != text:
            raise UserError(f"That would overwrite the text shown as {MASK}. Use edit around it.")
        self._write(call.path, editing.rewritten(before, call.content))
        return f"Wrote {call.path}."

    def delete_file(self, call: calls.DeleteFile) -> str:
        if not files.inside(self.desk.root, call.path).is_file():
            raise UserError(f"There is no file {call.path}.")
        self._write(call.path, None)
        return f"Deleted {call.path}."

    def _write(self, path: str, content: bytes | None) -> None:
        self.desk.write(path, content)
        self._passing = False

    def propose_test_change(self, call: calls.ProposeTestChange) -> str:
        data = self.project.data(call.path)
        for number, edit in enumerate(call.edits, 1):
            try:
                data = editing.replaced(data, edit.old, edit.new, edit.all)
            except UserError as error:
                raise UserError(f"Nothing was changed. Edit {number}: {error}") from None
        self.desk.propose(call.path, data, call.reason)
        self._passing = False
        return f"Changed {call.path}. The reviewer will see it apart, with your reason."

    def require(self, call: calls.Require) -> str:
        requirement = call.requirement.strip()
        if len(requirement) > 300 or not REQUIREMENT.fullmatch(requirement) or NOT_PLAIN.search(requirement):
            raise UserError("Give one package name with an optional version: no flags, URLs or paths.")
        self._passing = False
        return clip(self.redact(self.desk.require(requirement)), FAILURE_TOKENS)

    def run_checks(self, call: calls.RunChecks) -> str:
        if any(test.startswith(("-", "@")) or "\0" in test for test in call.tests):
            raise UserError("Give test ids as the failures show them, without options.")
        return self._failures(call.tests) or "Nothing newly fails."

    def _failures(self, tests: Sequence[str]) -> str:
        found = causes(self.redact.within(list(self.desk.run_checks(tests))))
        self._passing = not found and (self._passing or not tests)
        each = max(FAILURE_TOKENS // (len(found) + 1), 400)
        shown = take((cause.describe(each) for cause in found), FAILURE_TOKENS)
        return "\n".join(shown + ([f"[{len(found) - len(shown)} more causes.]"] * (len(shown) < len(found))))

    def finish(self, call: calls.Finish) -> str:
        self.report = Report(
            broke=call.broke,
            changed=call.changed,
            attention=tuple(call.attention),
            risk=call.risk,
            risk_reason=call.risk_reason,
            questions=tuple(call.questions),
            mappings=tuple((mapping.old, mapping.new) for mapping in call.mappings),
        )
        if not call.unresolved and not self._passing and (failures := self._failures(())):
            raise UserError(f"Not finished. Fix this, or finish with `unresolved`:\n{failures}")
        self.finished = True
        return "Finished."

    def close_with(self, words: str) -> None:
        """The model ended in plain text. The gates judge the work either way, so that is accepted."""
        self.report = replace(self.report or Report(), changed=words)
        self.finished = True
