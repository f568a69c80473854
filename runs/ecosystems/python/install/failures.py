"""Turns what a package manager printed into an error of the right kind."""

import re
from collections.abc import Collection

from packaging.utils import canonicalize_name

from runs.ecosystems.installing import InstallError, Outage
from sandbox.values import Result

OUTAGE = re.compile(
    r"Failed to fetch:|error sending request|Request failed after|HTTP status server error"
    r"|Too Many Requests|lack of valid authentication|could not be queried|401 Unauthorized|403 Forbidden"
    r"|Max retries exceeded|All attempts to connect|ConnectError|ConnectionError|ProxyError|ReadTimeout"
    r"|too many 5\d\d error|5\d\d Server Error|Server error '5\d\d|Authorization error"
)
CAUSE = re.compile(r"^\s*(?:\xd7|\w*error\b|because\b|\[\w+\]:)", re.IGNORECASE)
NAMED = re.compile(r"([A-Za-z0-9][\w.-]*)(?:\[[^\]]*\])?(?:\{[^}]*\})?(?:[<>=!~]=?\S+)? depends? on")


def failure(doing: str, command: str, result: Result) -> InstallError:
    if result.refused_hosts:
        hosts = ", ".join(result.refused_hosts)
        message = f"Could not {doing}: {hosts} is not allowed. Add it to the registries or the hosts."
        return Outage(message, command, result.output)
    if result.ending != "exited":
        message = (
            f"Could not {doing}: the sandbox's {result.ending} limit was reached. An admin can raise it."
        )
        return InstallError(message, command, result.output)
    if OUTAGE.search(result.output):
        message = (
            f"Could not {doing}: a registry failed or refused us. Check it and its credentials, then retry."
        )
        return Outage(message, command, result.output)
    return InstallError(f"Could not {doing}: {_cause(result.output)}", command, result.output)


def blockers(output: str, known: Collection[str]) -> tuple[str, ...]:
    """The known packages whose requirements uv cites in explaining a conflict."""
    names = map(canonicalize_name, NAMED.findall(" ".join(output.split())))
    return tuple(dict.fromkeys(name for name in names if name in known))


def _cause(output: str) -> str:
    lines = [line for line in output.splitlines() if line.strip()]
    start = next((n for n, line in enumerate(lines) if CAUSE.match(line)), max(len(lines) - 2, 0))
    words = re.sub(r"[\xd7\u2500-\u25ff]|\berror:", " ", " ".join(lines[start : start + 8])).split()
    text = " ".join(words) or "the package manager gave no reason."
    return text if len(text) <= 400 else f"{text[:400]}…"
