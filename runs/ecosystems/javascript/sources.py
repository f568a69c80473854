"""The registries that a project's own settings name. No variable in them is ever expanded."""

import posixpath
import re
from collections.abc import Iterable
from pathlib import Path

from runs import files
from runs.ecosystems.javascript.documents import Document, string, table

# `registry=URL` or `@scope:registry=URL` in .npmrc, and the same with a space in .yarnrc.
SETTING = re.compile(r"""^[ \t]*"?(?:(@[^:\s]+):)?registry"?[ \t=]+["']?([^\s"';#]+)""", re.M)


def named(root: Path, folder: str, settings: Iterable[Document]) -> dict[str, str]:
    """Each scope's registry, and under "" the one for all other packages."""
    found: dict[str, str] = {}
    for name in (".yarnrc", ".npmrc"):
        found.update(SETTING.findall(files.read_text(root, posixpath.join(folder, name))))
    for data in (document.data for document in settings):
        stated = {
            "": string(data, "npmRegistryServer")
            or string(data, "registry")
            or string(data, "registries", "default"),
            **{scope: string(data, "registries", scope) for scope in table(data, "registries")},
            **{
                f"@{scope}": string(row, "npmRegistryServer")
                for scope, row in table(data, "npmScopes").items()
            },
        }
        found.update({scope: url for scope, url in stated.items() if url and scope[:1] in ("", "@")})
    return {scope: _plain(url) for scope, url in found.items()}


def of(name: str, registries: dict[str, str]) -> str:
    """The registry for a package, where "" is the default one."""
    scope = name.partition("/")[0] if name.startswith("@") else ""
    return registries.get(scope) or registries.get("", "")


def _plain(url: str) -> str:
    """Takes the fallback of ${NAME:-fallback}, and drops a user name and password."""
    return re.sub(r"(?<=://)[^/]*@", "", re.sub(r"\$\{\w+:?-([^}]*)\}", r"\1", url))
