"""What each manager is told: its command lines and its settings."""

import json
import math
import re
import shlex
from collections.abc import Mapping
from datetime import UTC, datetime
from urllib.parse import urlsplit

from runs.ecosystems.javascript.install.values import NodeSetup
from runs.workspace import CACHE, ENV, TREE

HOME, BIN = "node/home", "node/bin"
QUIET = {
    "npm_config_update_notifier": "false",
    "npm_config_audit": "false",
    "npm_config_fund": "false",
    "YARN_IGNORE_PATH": "1",
    "YARN_ENABLE_TELEMETRY": "0",
    "HUSKY": "0",  # The git directory is read-only.
    "HUSKY_SKIP_INSTALL": "1",
    "SKIP_INSTALL_SIMPLE_GIT_HOOKS": "1",
}
RETRIES = {"fetch_retry_mintimeout": "1000", "fetch_retry_maxtimeout": "4000"}
# The release has been chosen and the install done, so pnpm must do neither again.
PNPM_ALWAYS = {
    "manage_package_manager_versions": "false",
    "package_manager_strict": "false",
    "verify_deps_before_run": "false",
}
PNPM_INSTALLING = {
    "store_dir": f"{CACHE}/pnpm/store",
    "cache_dir": f"{CACHE}/pnpm/metadata",
    "package_import_method": "clone-or-copy",  # A hard link would let a check write to the cache.
    "side_effects_cache": "false",
    "strict_dep_builds": "false",
    "strict_peer_dependencies": "false",  # Peer ranges are checked before locking, for every manager alike.
    "confirm_modules_purge": "false",
    "lockfile": "true",
}


def takes_dates(setup: NodeSetup) -> bool:
    first = {"npm": "6.9.0", "pnpm": "10.16.0", "yarn-berry": "4.10.0"}.get(setup.project.manager)
    return bool(first and setup.release.since(first))


def lock(setup: NodeSetup, lock_format: str) -> list[str]:
    match setup.project.manager:
        case "npm":
            keep = (
                [f"--lockfile-version={lock_format}"] if lock_format and setup.release.since("8.1.0") else []
            )
            return ["npm", "install", "--package-lock-only", "--ignore-scripts", *keep]
        case "pnpm":
            return ["pnpm", "install", "--lockfile-only", "--no-frozen-lockfile", "--ignore-scripts"]
        case "yarn":
            # Yarn 1 cannot lock without installing, and would take unbuilt packages in the tree for finished.
            aside = "--modules-folder=/tmp/node_modules"
            return ["yarn", "install", "--ignore-scripts", "--non-interactive", aside]
    return ["yarn", "install", "--mode=update-lockfile" if setup.release.since("3.0.0") else "--skip-builds"]


def frozen(setup: NodeSetup) -> list[str]:
    scripts = [] if setup.scripts else ["--ignore-scripts"]
    match setup.project.manager:
        case "npm":
            return ["npm", "ci", *scripts]
        case "pnpm":
            return ["pnpm", "install", "--frozen-lockfile", *scripts]
        case "yarn":
            return ["yarn", "install", "--frozen-lockfile", "--non-interactive", *scripts]
    skip = "--mode=skip-build" if setup.release.since("3.0.0") else "--skip-builds"
    return ["yarn", "install", "--immutable", *([] if setup.scripts else [skip])]


def running(setup: NodeSetup, settings: str) -> dict[str, str]:
    """The environment of every command, checks included. `settings` is the text of the project's own."""
    env = {**QUIET, **_placeholders(setup, settings)}
    match setup.project.manager:
        case "pnpm":
            env |= _pnpm(setup, PNPM_ALWAYS)
        case "yarn":
            env |= {"YARN_IGNORE_ENGINES": "true", "SKIP_YARN_COREPACK_CHECK": "1"}
        case "yarn-berry" if not re.search(r"^nodeLinker:\W*pnpm", settings, re.M):
            env["YARN_NODE_LINKER"] = "node-modules"  # Tracing and reading a package need its files on disk.
    return env


def installing(setup: NodeSetup, registry: str, scopes: Mapping[str, str]) -> dict[str, str]:
    env = {
        "HOME": f"{ENV}/{HOME}",
        "CI": "true",
        "npm_config_cache": f"{CACHE}/npm",
        "npm_config_registry": registry,
        # With the headers that came with Node, building an add-on needs no download.
        "npm_package_config_node_gyp_nodedir": setup.runtime.executable.removesuffix("/bin/node"),
    }
    match setup.project.manager:
        case "npm":
            env |= {f"npm_config_{name}": value for name, value in RETRIES.items()}
            env |= {"npm_config_package_lock": "true", "npm_config_engine_strict": "false"}
            env |= {"npm_config_legacy_peer_deps": "true"} if setup.lenient_peers else {}
        case "pnpm":
            env |= _pnpm(setup, {**PNPM_INSTALLING, **RETRIES, "registry": registry})
        case "yarn":
            env |= {"YARN_REGISTRY": registry, "YARN_CACHE_FOLDER": f"{CACHE}/yarn"}
        case _:
            plain = {
                urlsplit(url).hostname or ""
                for url in (registry, *scopes.values())
                if url.startswith("http:")
            }
            env |= {
                "YARN_NPM_REGISTRY_SERVER": registry.rstrip("/"),
                "YARN_GLOBAL_FOLDER": f"{CACHE}/berry",
                "YARN_ENABLE_GLOBAL_CACHE": "true",
                "YARN_ENABLE_IMMUTABLE_INSTALLS": "false",
                "YARN_ENABLE_INLINE_BUILDS": "true",
                **({"YARN_UNSAFE_HTTP_WHITELIST": ",".join(sorted(plain))} if plain else {}),
            }
    return env


def from_cache(setup: NodeSetup) -> dict[str, str]:
    match setup.project.manager:
        case "npm":
            return {"npm_config_prefer_offline": "true"}
        case "pnpm":
            return _pnpm(setup, {"prefer_offline": "true"})
    return {}


def dated(setup: NodeSetup, before: datetime | None, settings: str) -> dict[str, str]:
    """Keeps releases since `before` out. A waiting period that the project sets itself stays in force."""
    if not takes_dates(setup) or re.search(r"(?i)min(imum)?-?release-?age\s*[:=]|MinimalAgeGate", settings):
        return {}
    minutes = str(max(0, math.floor((datetime.now(UTC) - before).total_seconds() / 60)) if before else 0)
    match setup.project.manager:
        case "npm":
            return {"npm_config_before": before.isoformat()} if before else {}
        case "pnpm":
            return _pnpm(setup, {"minimum_release_age": minutes})
    return {"YARN_NPM_MINIMAL_AGE_GATE": minutes}


def own_files(setup: NodeSetup, scopes: Mapping[str, str]) -> dict[str, str]:
    """What goes into the environment's folder: the private scopes, and a way to call a checked-in Yarn."""
    berry = {scope[1:]: {"npmRegistryServer": url.rstrip("/")} for scope, url in scopes.items()}
    written = {
        f"{HOME}/.npmrc": "".join(f"{scope}:registry={url}\n" for scope, url in scopes.items()),
        f"{HOME}/.yarnrc.yml": f"npmScopes: {json.dumps(berry)}\n",
    }
    if script := setup.release.script:
        written[f"{BIN}/yarn"] = f'#!/bin/sh\nexec node {shlex.quote(f"{TREE}/{script}")} "$@"\n'
    return written


def _pnpm(setup: NodeSetup, settings: Mapping[str, str]) -> dict[str, str]:
    prefix = "pnpm_config_" if setup.release.since("11.0.0") else "npm_config_"
    return {prefix + name: value for name, value in settings.items()}


def _placeholders(setup: NodeSetup, settings: str) -> dict[str, str]:
    """Managers stop at a token's variable that is not set. The gateway adds the real credentials."""
    lines = re.findall(r"(?im)^.*(?:_auth|_password|username|npmAuth).*$", settings)
    names = re.findall(r"\$\{(\w+)\}", "\n".join(lines))
    return dict.fromkeys(names, "gateway" if setup.project.manager == "yarn-berry" else "")
