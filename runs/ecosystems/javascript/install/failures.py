"""Tells a registry's failure from a manager's refusal, and finds the line that says why."""

import re

from runs.ecosystems.installing import InstallError, Outage
from runs.ecosystems.javascript.specs import NAME
from sandbox.values import Result

STATUS = r"(401|403|429|5\d\d)"
OUTAGE = re.compile(
    rf"\b(code (ECONN\w+|ETIMEDOUT|ENOTFOUND|EAI_AGAIN|ERR_SOCKET_TIMEOUT|FETCH_ERROR|E{STATUS})"
    rf"|ERR_PNPM_(META_FETCH_FAIL|FETCH_{STATUS})|YN0041|RequestError|tunneling socket"
    rf"|(Response Code:|Request failed|returned a) \W*{STATUS}|trouble with your network connection"
    r"|Couldn't find package)"  # All that Yarn 1 says when its credentials are refused.
)
SCRIPT_FAILED = re.compile(r"LIFECYCLE|command failed|YN0009", re.I)
CAUSE = re.compile(
    r"^\W*(?:npm (?:error|ERR!) (?!code|errno|syscall|path|$)|[Ee]rror:? |(?=ERR_PNPM|ELIFECYCLE)"
    r"|YN00(?:01|09|16|18|2[0478]|3[35]|41|82): )\W*(.+)",
    re.M,
)
PEER = re.compile(rf'peer\w* {NAME.pattern}@"[^"]*" from ({NAME.pattern})@', re.A)
COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")


def explain(command: str, result: Result) -> InstallError:
    output = COLOUR.sub("", result.output)
    if result.ending != "exited":
        return InstallError(
            f"`{command}` was stopped at the sandbox's limit: {result.ending}.", command, output
        )
    causes = CAUSE.findall(output) or output.strip().splitlines()[-1:]
    message = f"`{command}` failed: {' '.join(causes[:1]).strip()[:300].rstrip('.')}."
    if result.refused_hosts:
        hosts = ", ".join(result.refused_hosts)
        return InstallError(f"{message} The gateway refused {hosts}. An admin can allow it.", command, output)
    if OUTAGE.search(output) and not SCRIPT_FAILED.search(output):
        return Outage(f"{message} Check the registry and its credentials, then try again.", command, output)
    conflicts = tuple(dict.fromkeys(PEER.findall(output))) if "ERESOLVE" in output else ()
    return InstallError(message, command, output, conflicts)
