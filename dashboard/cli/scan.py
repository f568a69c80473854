import argparse
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import msgspec

from runs import files
from runs.ecosystems import catalog
from runs.ecosystems.registries import Registries
from runs.ecosystems.scan import scan
from runs.ecosystems.values import Dependency, Finding, Release, Scan
from runs.errors import UserError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("path", type=Path, nargs="?", default=Path(), metavar="PATH", help="any folder (default: this one)")
    add("--json", action="store_true", help="print JSON instead of a table")
    add("--write", action="store_true", help="write each target into the manifests")
    add("--all", action="store_true", help="list every package in the table, transitive ones too")
    add("--dates", action="store_true", help="with --json, fetch npm's release dates too")
    add("--exclude", action="append", default=[], metavar="GLOB", help="skip these paths; may be repeated")
    add("--max-age", type=float, default=0, metavar="SECONDS", help="reuse answers this young without asking")


def run(args: argparse.Namespace) -> int:
    found = scan(
        args.path,
        Registries.from_env(),
        exclude=args.exclude,
        dates=args.dates or not args.json,
        transitive=args.all or args.json or args.write,
        max_age=args.max_age,
        progress=_progress,
    )
    if args.json:
        print(msgspec.json.format(msgspec.json.encode(_document(found))).decode())
    else:
        from dashboard.cli import scan_table

        scan_table.show(found, everything=args.all)
    for warning in _warnings(found):
        print(plain(warning), file=sys.stderr)
    return _write(args.path, found) if args.write else 0


def _progress(done: int, total: int) -> None:
    if sys.stderr.isatty():
        sys.stderr.write("\r\x1b[K" + (f"Looking up packages: {done} of {total}" if done < total else ""))
        sys.stderr.flush()


def _document(found: Scan) -> dict[str, Any]:
    return {
        "dependencies": [_row(finding) for finding in found.findings],
        "projects": [_without(project, "dependencies") for project in found.projects],
        "problems": found.problems,
        "audit_error": found.audit_error,
    }


def _row(finding: Finding) -> dict[str, Any]:
    published = finding.offers[-1].published if finding.offers else None
    return (
        _without(finding.dependency, "pins")
        | _without(finding, "dependency", "offers")
        | {"published": published}
    )


def _without(value: object, *names: str) -> dict[str, Any]:
    return {name: field for name, field in vars(value).items() if name not in names}


def _warnings(found: Scan) -> list[str]:
    lines = [f"{one.file}{f':{one.line}' if one.line else ''}: {one.message}" for one in found.problems]
    failed: dict[str, dict[str, None]] = defaultdict(dict)
    for finding in found.findings:
        if finding.error:
            failed[finding.error][finding.dependency.name] = None
    for error, (first, *others) in failed.items():
        lines.append(f"{first}{f' and {len(others)} more' if others else ''}: {error}")
    if found.audit_error:
        lines.append("Advisories are switched off." if found.audit_error == "off" else found.audit_error)
    elif private := {finding.dependency.name for finding in found.findings if finding.private}:
        lines.append(
            f"Names that may be private were not checked for advisories ({len(private)}). "
            "If their registry serves public packages too, mark it as a mirror."
        )
    return lines


def plain(text: str) -> str:
    """Text from a repository or a registry must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def _write(root: Path, found: Scan) -> int:
    """A project is written whole or not at all. One that cannot be does not stop the others."""
    targets: dict[tuple[str, str], dict[Dependency, Release]] = defaultdict(dict)
    for finding in found.findings:
        if finding.offers:
            dependency = finding.dependency
            targets[dependency.ecosystem, dependency.project][dependency] = finding.offers[-1]
    status = 0
    for project in found.projects:
        if not (chosen := targets[project.ecosystem, project.folder]):
            continue
        manifests = catalog.manifests(project.ecosystem)
        try:
            for file, content in manifests.edit(root, project, chosen).items():
                files.write_bytes(root, file, content)
                print(plain(f"Wrote {file}"), file=sys.stderr)
        except (UserError, OSError) as error:
            print(plain(f"greenbump: {error}"), file=sys.stderr)
            status = 1
            continue
        if command := manifests.lock_command(project):
            place = "" if project.folder == "." else f" in {project.folder}"
            print(plain(f"Next, run{place}: {command}"), file=sys.stderr)
    return status
