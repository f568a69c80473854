"""The made-up packages and advisories that the loopback index serves."""

import base64
import functools
import gzip
import hashlib
import io
import json
import re
import tarfile
import zipfile
from pathlib import Path

LONG_AGO = "2024-01-01T00:00:00Z"
SYNTHETIC = [{"version": f"{a}.{b}.{c}"} for a in (1, 2, 3) for b in range(4) for c in range(5)]


def canonical(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def order(version):
    """Sorts plain dotted numbers, which is all that the advisories served here use."""
    return [int(part) for part in re.findall(r"\d+", re.sub(r"(\.0)+$", "", version))]


def affects(entry, version):
    if version in entry.get("versions", []):
        return True
    for span in entry.get("ranges", []):
        inside = False
        for event in span["events"]:
            [(kind, edge)] = event.items()
            if kind == "introduced" and order(version) >= order(edge):
                inside = True
            elif (kind == "fixed" and order(version) >= order(edge)) or (
                kind == "last_affected" and order(version) > order(edge)
            ):
                inside = False
        if inside:
            return True
    return False


class Catalogue:
    """The packages on offer, and the archives built from them."""

    def __init__(self, spec):
        self.packages = {
            "pypi": {canonical(name): rows for name, rows in spec.get("pypi", {}).items()},
            "npm": spec.get("npm", {}),
        }
        self.advisories = {record["id"]: record for record in spec.get("osv", [])}
        for path in Path(spec["wheelhouse"]).glob("*.whl") if "wheelhouse" in spec else []:
            name, version = path.name.split("-")[:2]
            self.packages["pypi"].setdefault(canonical(name), []).append({"version": version, "path": path})

    def releases(self, ecosystem, name):
        if re.fullmatch(r"synth-\d+", name):
            return SYNTHETIC
        return self.packages[ecosystem][name]

    def release(self, ecosystem, name, version):
        return {row["version"]: row for row in self.releases(ecosystem, name)}[version]

    def metadata(self, name, version):
        row = self.release("pypi", name, version)
        lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        lines.append(f"License: {row.get('license', 'MIT')}")
        if row.get("requires_python"):
            lines.append(f"Requires-Python: {row['requires_python']}")
        lines += [f"Requires-Dist: {need}" for need in row.get("requires", [])]
        return ("\n".join(lines) + "\n").encode()

    @functools.cache
    def wheel(self, name, version):
        if path := self.release("pypi", name, version).get("path"):
            return path.read_bytes()
        module = name.replace("-", "_")
        info = f"{module}-{version}.dist-info"
        default = {f"{module}/__init__.py": f"VERSION = {version!r}\n"}
        files = dict(self.release("pypi", name, version).get("files", default))
        files[f"{info}/METADATA"] = self.metadata(name, version).decode()
        files[f"{info}/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
        out = io.BytesIO()
        with zipfile.ZipFile(out, "w") as archive:
            for path, text in files.items():
                archive.writestr(zipfile.ZipInfo(path), text)
        return out.getvalue()

    def package_json(self, name, version):
        row = self.release("npm", name, version)
        return {
            "name": name,
            "version": version,
            "license": row.get("license", "MIT"),
            "dependencies": row.get("requires", {}),
            **row.get("package", {}),
        }

    @functools.cache
    def tarball(self, name, version):
        default = {"index.js": f"exports.VERSION = {json.dumps(version)};\n"}
        files = dict(self.release("npm", name, version).get("files", default))
        files["package.json"] = json.dumps(self.package_json(name, version))
        out = io.BytesIO()
        with tarfile.open(fileobj=out, mode="w") as archive:
            for path, text in files.items():
                entry = tarfile.TarInfo(f"package/{path}")
                entry.size = len(text.encode())
                archive.addfile(entry, io.BytesIO(text.encode()))
        return gzip.compress(out.getvalue(), mtime=0)

    @functools.cache
    def simple_page(self, base, name):
        rows = self.releases("pypi", name)
        files = []
        for row in rows:
            version = row["version"]
            wheel = self.wheel(name, version)
            for n, digest in enumerate(row.get("sha256") or [hashlib.sha256(wheel).hexdigest()]):
                built = f"{name.replace('-', '_')}-{version}{f'-{n}' if n else ''}-py3-none-any.whl"
                filename = row["path"].name if "path" in row else built
                files.append(
                    {
                        "filename": filename,
                        "url": f"{base}/wheels/{name}/{version}/{filename}",
                        "hashes": {"sha256": digest},
                        "size": len(wheel),
                        "core-metadata": "path" not in row,
                        "requires-python": row.get("requires_python"),
                        "yanked": row.get("yanked", False),
                        "upload-time": row.get("published", LONG_AGO),
                    }
                )
        return {
            "meta": {"api-version": "1.1"},
            "name": name,
            "files": files,
            "versions": [row["version"] for row in rows],
        }

    @functools.cache
    def packument(self, base, name):
        rows = self.releases("npm", name)
        versions = {}
        for row in rows:
            version = row["version"]
            digest = base64.b64encode(hashlib.sha512(self.tarball(name, version)).digest()).decode()
            tarball = f"{base}/npm/{name}/-/{name.split('/')[-1]}-{version}.tgz"
            dist = {"tarball": tarball, "integrity": f"sha512-{digest}"}
            versions[version] = {**self.package_json(name, version), "dist": dist}
            if row.get("deprecated"):
                versions[version]["deprecated"] = str(row["deprecated"])
        latest = next((row for row in rows if row.get("latest")), rows[-1])
        return {
            "name": name,
            "dist-tags": {"latest": latest["version"]},
            "versions": versions,
            "time": {row["version"]: row.get("published", LONG_AGO) for row in rows},
        }

    def advisories_for(self, query):
        package = query["package"]
        return [
            {"id": record["id"], "modified": record.get("modified", LONG_AGO)}
            for record in self.advisories.values()
            if "withdrawn" not in record
            and any(
                entry["package"]["ecosystem"] == package["ecosystem"]
                and canonical(entry["package"]["name"]) == canonical(package["name"])
                and ("version" not in query or affects(entry, query["version"]))
                for entry in record["affected"]
            )
        ]
