import posixpath

from runs.ecosystems.javascript.locks import npm, pnpm, yarn
from runs.ecosystems.javascript.locks.graph import Lock

READERS = {
    "npm-shrinkwrap.json": npm.read,
    "package-lock.json": npm.read,
    "pnpm-lock.yaml": pnpm.read,
    "yarn.lock": yarn.read,
}


def parse(file: str, text: str) -> Lock:
    return READERS[posixpath.basename(file)](file, text)
