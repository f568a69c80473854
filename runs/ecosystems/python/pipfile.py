from runs.ecosystems.python.declarations import Manifest, scope_of
from runs.ecosystems.python.text import Source, string, table, tables

NOT_CATEGORIES = ("source", "requires", "scripts", "pipenv", "pipfile")


def parse(source: Source) -> Manifest:
    data, manifest = source.toml(), Manifest(source, manager="pipenv")
    requires = table(data, "requires")
    if python := string(requires, "python_full_version") or string(requires, "python_version"):
        manifest.python = f"=={python}" if python[0].isdigit() else python
    for index in tables(data.get("source")):
        manifest.named_indexes[string(index, "name").lower()] = string(index, "url")
    manifest.main_index = next(iter(manifest.named_indexes.values()), "")  # The others serve only by name.
    for category in data:
        if category not in NOT_CATEGORIES:
            for name, entry in table(data, category).items():
                manifest.declare_entry(name, entry, category, scope_of(category), "index")
    return manifest
