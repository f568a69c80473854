"""The trust rules, which hold on every back end."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandbox.values import Access, Command, Mount, SandboxError
from tests.support.shell import python, sh

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="Only root hands files to another user.")


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "tree").mkdir()
    return Mount(tmp_path / "tree", "/work/tree", writable=True)


def test_output_and_exit_code_come_back_as_they_were(any_sandbox):
    streamed = []
    script = r"echo one; echo två >/dev/stderr; printf '\377'; exit 3"
    result = any_sandbox.run(Command(("sh", "-c", script)), streamed.append)
    assert (result.exit_code, result.ending, result.output) == (3, "exited", "one\ntvå\n\ufffd")
    assert "".join(streamed) == result.output


def test_arguments_stay_text(any_sandbox):
    words = ("a b", "$HOME", "'; exit 9", "--help", "")
    assert any_sandbox.run(Command(("printf", "[%s]", *words))).output == "".join(f"[{w}]" for w in words)


@pytest.mark.parametrize("command", [Command(("absent",)), Command(("true",), cwd="/absent")])
def test_a_missing_program_or_folder_fails_like_in_a_shell(any_sandbox, command):
    result = any_sandbox.run(command)
    assert (result.exit_code, "absent" in result.output) == (127, True)


def test_the_environment_is_an_allowlist(any_sandbox, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "planted-key")
    result = sh(any_sandbox, "env; cat /proc/[0-9]*/environ 2>&1", env={"GIVEN": "yes"}, path=("/first",))
    assert "planted-key" not in result.output
    assert "GIVEN=yes" in result.output
    assert "PATH=/first:/usr/local/bin" in result.output


def test_the_user_is_really_unprivileged(any_sandbox, tree):
    script = (
        "touch made; whoami; grep -E 'CapPrm|CapEff|CapAmb|NoNewPrivs' /proc/self/status; unshare -U true"
    )
    result = sh(any_sandbox, script, cwd=tree.target, mounts=(tree,))
    none = "0" * 16
    assert (
        result.output.split()[:9]
        == f"sandbox CapPrm: {none} CapEff: {none} CapAmb: {none} NoNewPrivs: 1".split()
    )
    assert "Operation not permitted" in result.output
    assert (tree.source / "made").stat().st_uid != 0


@as_root
def test_a_mounted_file_that_only_root_may_read_stays_unreadable(any_sandbox, tree):
    (tree.source / "secret").write_text("planted")
    (tree.source / "secret").chmod(0o640)
    result = sh(any_sandbox, "cat /shown/secret", mounts=(Mount(tree.source, "/shown"),))
    assert "Permission denied" in result.output


def test_only_the_mounts_and_the_system_are_visible(any_sandbox, tree, tmp_path):
    planted = [tmp_path / "beside-the-tree", any_sandbox.home / "secret-key"]
    for path in planted:
        path.write_text("planted")
    (tree.source / "link").symlink_to(planted[0])
    script = f"cat {planted[0]} {planted[1]} link ../beside-the-tree; echo x >link; echo /proc/[0-9]*"
    result = sh(any_sandbox, script, cwd=tree.target, mounts=(tree,))
    assert "planted" not in result.output
    assert len(result.output.splitlines()[-1].split()) == 2  # The supervisor and the shell.
    assert planted[0].read_text() == "planted"


def test_only_writable_mounts_and_tmp_can_be_written(any_sandbox, tree, tmp_path):
    history = tmp_path / "history"
    history.mkdir()
    history.chmod(0o777)
    places = (
        "/ /usr /usr/src /etc /dev /greenbump/sandbox /work /work/tree/.git /work/tree /tmp /dev/shm $HOME"
    )
    script = f"for place in {places}; do touch $place/new 2>/dev/null && echo $place; done"
    result = sh(any_sandbox, script, mounts=(Mount(history, "/work/tree/.git"), tree))
    assert result.output.split() == ["/work/tree", "/tmp", "/dev/shm", "/tmp/home"]


def test_nothing_outside_the_mounts_outlasts_a_command(any_sandbox):
    litter = (
        "echo x >~/.npmrc; echo x >/dev/shm/x; mkdir -p locked/$(printf 'a/%.0s' $(seq 1200)); chmod 0 locked"
    )
    assert sh(any_sandbox, litter).ok
    assert sh(any_sandbox, "find /tmp /dev/shm -mindepth 1").output == "/tmp/home\n"
    assert list(any_sandbox.cells.iterdir()) == []


@as_root
def test_handing_over_a_tree_follows_no_link(any_sandbox, tree, tmp_path):
    outside = tmp_path / "outside"
    outside.write_text("")
    (tree.source / "soft").symlink_to(outside)
    (tree.source / "folder").symlink_to(tmp_path)
    (tree.source / "hard").hardlink_to(outside)
    (tree.source / "own").write_text("")
    assert sh(any_sandbox, "echo x >own && ! echo x >hard", cwd=tree.target, mounts=(tree,)).ok
    assert (outside.stat().st_uid, tmp_path.stat().st_uid) == (0, 0)


def test_a_planted_link_is_never_mounted_or_mounted_over(any_sandbox, tree, tmp_path):
    (tmp_path / "outside/inner").mkdir(parents=True)
    (tree.source / "link").symlink_to(tmp_path / "outside")
    for mount in (
        Mount(tree.source / "link", "/other", writable=True),
        Mount(tree.source / "link/inner", "/other"),
        Mount(tmp_path / "outside", "/work/tree/link/new"),
    ):
        with pytest.raises(SandboxError, match="is a link"):
            sh(any_sandbox, "true", mounts=(tree, mount))


@pytest.mark.parametrize("access", [None, Access()], ids=["check", "install"])
def test_the_hosts_loopback_is_out_of_reach(any_sandbox, serve_web, access):
    listener = serve_web()
    source = f"""import socket
print([name for _, name in socket.if_nameindex() if name.startswith(("e", "lo"))])
socket.create_connection(("127.0.0.1", {listener.server_port}))"""
    result = python(any_sandbox, source, access=access)
    assert result.output.startswith("['lo']")
    assert "ConnectionRefusedError" in result.output
    assert listener.seen == []


def test_a_check_has_no_gateway(any_sandbox):
    source = (
        "import os, socket; print('https_proxy' in os.environ); socket.create_connection(('localhost', 3128))"
    )
    result = python(any_sandbox, source)
    assert result.output.startswith("False")
    assert "ConnectionRefusedError" in result.output


def test_an_install_reaches_its_registry_and_nothing_else(any_sandbox, serve_web):
    registry, other = serve_web({"/simple/a/": (200, {}, b"page\n")}), serve_web()
    script = f"curl -s {registry.url}/simple/a/; curl -sf {other.url}/"
    result = sh(any_sandbox, script, access=Access((f"{registry.url}/simple",)))
    assert result.output.startswith(f"page\nGreenbump refused {other.host}")
    assert (result.refused_hosts, other.seen) == ((other.host,), [])


def test_a_home_with_a_long_path_works(any_sandbox, tmp_path):
    home = tmp_path / ("long name " * 20)
    assert sh(type(any_sandbox)(home), "true", access=Access()).ok


def test_a_fifo_in_a_read_only_mount_carries_data_out(any_sandbox, tree):
    os.mkfifo(tree.source / "results")
    (tree.source / "results").chmod(0o622)
    with os.fdopen(os.open(tree.source / "results", os.O_RDONLY | os.O_NONBLOCK)) as results:
        assert sh(any_sandbox, "echo passed >/out/results", mounts=(Mount(tree.source, "/out"),)).ok
        assert results.read() == "passed\n"


def test_builds_find_their_usual_tools(any_sandbox):
    script = "echo 'int main(void) { return 0; }' >a.c && make -s a && ./a"
    script += " && git init -q . && bash -c 'cat <(echo ok)'"
    assert sh(any_sandbox, script).output.endswith("ok\n")


def test_commands_run_side_by_side_each_with_its_own_loopback(any_sandbox):
    def serve(number):
        source = f"import socket, time; held = socket.create_server(('', {port})); time.sleep(0.2)"
        return python(any_sandbox, f"{source}; print({number})").output

    with socket.create_server(("127.0.0.1", 0)) as taken, ThreadPoolExecutor(4) as pool:
        port = taken.getsockname()[1]
        assert list(pool.map(serve, range(4))) == ["0\n", "1\n", "2\n", "3\n"]


def test_services_are_fresh_for_each_command(any_sandbox):
    env = {"POSTGRES_USER": "app'user", "POSTGRES_DB": "shop db", "PGPASSWORD": "anything"}
    script = """psql -qAt -h postgres -U "$POSTGRES_USER" "$POSTGRES_DB" \
        -c 'CREATE TABLE once (n int)' -c 'CREATE DATABASE test_shop' -c 'SELECT current_user'
        redis-cli -h localhost -p 6379 incr visits"""
    for _ in range(2):
        assert sh(any_sandbox, script, env=env, services=("postgres", "redis")).output == "app'user\n1\n"


def test_postgres_has_its_usual_user_by_default(any_sandbox):
    script = "psql -At postgres://postgres:any@127.0.0.1:5432/postgres -c 'SHOW server_encoding'"
    assert sh(any_sandbox, script, services=("postgres",)).output == "UTF8\n"


def test_every_runtime_on_offer_runs(any_sandbox):
    pythons, nodes = any_sandbox.runtimes("python"), any_sandbox.runtimes("node")
    lines = [f"{r.executable} -c 'import ssl, sys; print(sys.version.split()[0])'" for r in pythons]
    lines += [f"{r.executable} -p process.versions.node" for r in nodes]
    mounts = tuple(mount for runtime in pythons + nodes for mount in runtime.mounts)
    assert pythons
    assert sh(any_sandbox, "\n".join(lines), mounts=mounts).output.split() == [
        r.version for r in pythons + nodes
    ]


def test_node_brings_its_npm(any_sandbox):
    node = any_sandbox.runtimes("node")[0]
    folder = node.executable.removesuffix("/node")
    assert sh(any_sandbox, f"{folder}/npm --version", path=(folder,), mounts=node.mounts).ok


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (Command(()), "may not be empty"),
        (Command(("true",), env={"A": "\0"}), "NUL"),
        (Command(("true",), env={"A=B": ""}), "environment variable"),
        (Command(("true",), services=("mysql",)), "no service called 'mysql'"),
        (Command(("true",), image="node:22"), "needs Docker"),
        (Command(("true",), access=Access(("ftp://user:hidden@host/",))), "^'host/' is not"),
    ],
)
def test_a_bad_command_is_refused_with_its_cause(sandbox, command, message):
    with pytest.raises(SandboxError, match=message):
        sandbox.run(command)
