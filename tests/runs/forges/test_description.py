from dataclasses import replace

from runs.ecosystems.values import Advisory
from runs.forges.description import describe
from runs.impact.values import Impact, Note
from runs.triage.values import Update
from runs.trial.values import Outcome
from runs.verify.values import Gate, Moved, Verification

ACME = Update("python", "acme", "1.0.0", "1.0.1", "patch", (".",))
QUIET = Impact("acme", "1.0.0", "1.0.1", uses=2)


def described(update=ACME, verdict="verified", **facts):
    return describe(Outcome(((update,),), "a" * 40, "b" * 40, Verification(verdict, **facts)))


def test_a_quiet_upgrade_tells_its_impact_the_notes_that_matter_and_what_was_not_examined():
    notes = (Note("1.0.1", "`parse` is stricter.", mentions=("parse",)), Note("1.0.1", "A new logo."))
    text = described(impacts=(replace(QUIET, notes=notes, gaps=("Its C extension.",)),))
    assert "is used in 2 places. No call site" in text and "Not examined: Its C extension." in text
    assert "`parse` is stricter." in text and "logo" not in text


def test_a_large_groups_impact_is_folded_under_what_it_holds():
    impacts = (*[QUIET] * 3, replace(QUIET, warnings=("It is going.",)), replace(QUIET, gaps=("All.",)))
    assert "<summary>Something to read for 1 of 5 packages, and 1 not fully" in described(impacts=impacts)


def test_a_security_update_names_its_advisory_and_where_it_applies():
    fix = Advisory("GHSA-x", summary="Reads any file.", severity="high")
    text = described(replace(ACME, fixes=(fix,), projects=("api",), direct=False))
    assert "/GHSA-x) (high) in `acme`. Reads any file." in text and "transitive | `api` |" in text


def test_runtime_requirements_of_what_moved_along_take_one_line_and_hide_no_other_concern():
    concerns = [f"{name} 2 changes its runtime requirement." for name in ("acme", "a", "b", "c")]
    moved = tuple(Moved(name, "1", "2") for name in "abc")
    text = described(concerns=(*concerns, "c 2 runs a new script."), moved=moved)
    assert text.count("runtime requirement") == 2 and "`a`, `b` and `c`" in text and "new script" in text


def test_a_failures_output_is_shown_and_inert():
    gate = Gate(2, "failed", "It fails.", ("test_a: ask @someone",), ".", "pytest", "```\nFixes #1\nBoom")
    text = described(verdict="failed", gates=(gate,))
    assert "Boom" in text and text.count("\n```") == 2
    assert "@someone" not in text and "Fixes #1" not in text


def test_files_of_an_unread_ecosystem_are_not_passed_off_as_a_package():
    assert "| Package" not in described(Update("other", "go.mod", None, "1a2b3c4d"), "unverified")
