import hashlib
import io
import json
import platform
import tarfile

import pytest

from sandbox.downloads import NODE_MACHINES
from sandbox.values import SandboxError
from tests.support.shell import sh

SYSCONFIG_HEADER = "# system configuration generated and used by the sysconfig module"
NODE = f"node-v99.10.1-linux-{NODE_MACHINES.get(platform.machine())}"


def install(prefix, files):
    for name, text in files.items():
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).write_text(text)
        (prefix / name).chmod(0o755)


def node_files(version):
    return {"bin/node": f"#!/bin/sh\necho v{version}", "include/node/node.h": ""}


def archive(top, files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"{top}/{name}")
            entry.size, entry.mode = len(text), 0o755
            tar.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def versions(sandbox):
    return [runtime.version for runtime in sandbox.runtimes("node") if runtime.version.startswith("99.")]


@pytest.fixture
def nvm(tmp_path, monkeypatch):
    monkeypatch.setenv("NVM_DIR", str(tmp_path))
    return tmp_path / "versions/node"


def test_working_installations_are_offered_newest_first(any_sandbox, nvm):
    install(nvm / "a", node_files("99.9.0"))
    install(nvm / "broken", node_files("99.11.0; exit 1"))
    assert versions(any_sandbox) == ["99.9.0"]
    install(nvm / "b", node_files("99.10.0"))
    assert versions(any_sandbox) == ["99.10.0", "99.9.0"]


def test_a_warm_call_starts_no_sandbox(sandbox):
    first = sandbox.runtimes("python")
    sandbox.cells.rmdir()
    assert type(sandbox)(sandbox.home).runtimes("python") == first
    assert not sandbox.cells.exists()


def test_only_the_prefix_is_mounted_and_its_settings_are_hidden(any_sandbox, nvm):
    install(nvm / "a", {**node_files("99.0.0"), "etc/npmrc": "_authToken=planted", "../beside": "planted"})
    node = any_sandbox.runtimes("node")[0]
    assert (
        sh(any_sandbox, f"{node.executable}; grep -r planted {nvm}", mounts=node.mounts).output == "v99.0.0\n"
    )


def test_a_prefix_that_holds_the_users_data_is_not_offered(sandbox, tmp_path, monkeypatch):
    install(tmp_path / ".local", node_files("99.0.0"))
    monkeypatch.setenv("PATH", str(tmp_path / ".local/bin"), prepend=":")
    assert versions(sandbox) == ["99.0.0"]
    monkeypatch.setenv("HOME", str(tmp_path))
    assert versions(sandbox) == []


@pytest.fixture
def node_mirror(serve_web, monkeypatch):
    build = archive(NODE, node_files("99.10.1"))
    replies = {
        "/index.tab": b"version\tdate\nv990.0.0\t-\nv99.9.0\t-\nv99.10.1\t-\n",
        "/v99.10.1/SHASUMS256.txt": f"{hashlib.sha256(build).hexdigest()}  {NODE}.tar.gz\n".encode(),
        f"/v99.10.1/{NODE}.tar.gz": build,
    }
    mirror = serve_web({path: (200, {}, body) for path, body in replies.items()})
    monkeypatch.setenv("GREENBUMP_NODE_MIRROR", mirror.url)
    return mirror


def test_node_is_fetched_and_then_at_hand(any_sandbox, node_mirror):
    node = any_sandbox.fetch_runtime("node", "99")
    assert sh(any_sandbox, node.executable, mounts=node.mounts).output == "v99.10.1\n"
    assert node in any_sandbox.runtimes("node")


@pytest.mark.parametrize(
    ("version", "cause"), [("99", "checksum is wrong"), ("98", "no such release"), ("../x", "not a node")]
)
def test_a_bad_node_download_leaves_nothing(sandbox, node_mirror, version, cause):
    node_mirror.replies[f"/v99.10.1/{NODE}.tar.gz"] = (200, {}, archive(NODE, node_files("99.6.6")))
    with pytest.raises(SandboxError, match=cause):
        sandbox.fetch_runtime("node", version)
    assert versions(sandbox) == []


def test_python_is_fetched_through_uv(sandbox, serve_web, tmp_path, monkeypatch):
    files = {
        "bin/python3.99": "#!/bin/sh\necho 3.99.1",
        "lib/python3.99/os.py": "",
        "lib/python3.99/_sysconfigdata__linux_gnu.py": f"{SYSCONFIG_HEADER}\nbuild_time_vars = {{}}\n",
    }
    build = archive("python", files)
    mirror = serve_web({"/build.tar.gz": (200, {}, build)})
    entry = {
        "name": "cpython",
        "arch": {"family": platform.machine(), "variant": None},
        "os": "linux",
        "libc": "gnu",
    }
    entry |= {"major": 3, "minor": 99, "patch": 1, "prerelease": "", "variant": None}
    entry |= {"url": f"{mirror.url}/build.tar.gz", "sha256": hashlib.sha256(build).hexdigest()}
    (tmp_path / "builds.json").write_text(json.dumps({"cpython-3.99.1": entry}))
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS_JSON_URL", str(tmp_path / "builds.json"))
    monkeypatch.delenv("UV_PYTHON_INSTALL_MIRROR")  # The list above names only loopback.
    fetched = sandbox.fetch_runtime("python", "3.99")
    assert sh(sandbox, fetched.executable, mounts=fetched.mounts).output == "3.99.1\n"
    with pytest.raises(SandboxError, match=r"Python 3\.98 could not be downloaded .*Install it"):
        sandbox.fetch_runtime("python", "3.98")
