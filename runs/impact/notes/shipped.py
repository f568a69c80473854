"""What an installed package itself says about its history and its source."""

import re
from email.parser import HeaderParser

from packaging.utils import canonicalize_name

from runs.ecosystems.installing import Installed
from runs.impact.contents import Contents
from runs.impact.javascript.entries import manifest

CHANGELOG = re.compile(
    r"(?i)(change_?log|changes|history|news|releases?([-_]notes)?)(\.(md|markdown|rst|txt))?"
)


def shipped(ecosystem: str, package: Installed) -> tuple[list[str], list[str]]:
    """The texts that may hold a changelog, and the addresses in the metadata, the likeliest first."""
    contents = Contents(package.root)
    folders, description, addresses = (_python if ecosystem == "python" else _javascript)(contents, package)
    files = [
        f"{folder}/{name}".lstrip("/")
        for folder in folders
        for name in contents.names(folder)
        if CHANGELOG.fullmatch(name)
    ]
    return [*map(contents.text, files), description], addresses


def _python(contents: Contents, package: Installed) -> tuple[list[str], str, list[str]]:
    infos = [name[:-1] for name in contents.names("") if name.endswith(".dist-info/")]
    own = [
        name
        for name in infos
        if canonicalize_name(name.rpartition("-")[0].rpartition("-")[0]) == package.name
    ]
    headers, _, description = contents.text(f"{own[0]}/METADATA").partition("\n\n") if own else ("", "", "")
    metadata = HeaderParser().parsestr(headers)
    links = sorted(
        map(str, metadata.get_all("Project-URL", [])),
        key=lambda link: not re.match("(?i)source|repo|code", link),
    )
    addresses = [
        link.partition(",")[2].strip() for link in links if not re.match("(?i)fund|donat|sponsor", link)
    ]
    folders = [*own, *(module.replace(".", "/") for module in package.modules)]
    return folders, description, [*addresses, str(metadata.get("Home-page", ""))]


def _javascript(contents: Contents, package: Installed) -> tuple[list[str], str, list[str]]:
    fields = manifest(contents)
    repository = fields.get("repository")
    details = repository if isinstance(repository, dict) else {"url": repository}
    address = re.sub(r"^(github:)?(?=[\w.-]+/[\w.-]+$)", "https://github.com/", str(details.get("url")))
    if folder := details.get("directory"):
        address = f"{address.removesuffix('.git')}/tree/HEAD/{folder}"
    return [""], "", [address, str(fields.get("homepage"))]
