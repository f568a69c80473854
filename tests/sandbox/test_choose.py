import pytest

from sandbox.choose import open_sandbox
from sandbox.values import SandboxError


@pytest.fixture(autouse=True)
def no_choice_and_no_engine(monkeypatch, tmp_path):
    monkeypatch.delenv("GREENBUMP_SANDBOX")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent")


@pytest.mark.docker
def test_docker_is_used_when_it_answers(tmp_path, docker_engine, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", docker_engine)
    assert open_sandbox(tmp_path).name == "docker"
    monkeypatch.setenv("GREENBUMP_SANDBOX", " Bubblewrap")
    assert open_sandbox(tmp_path).name == "bubblewrap"


def test_bubblewrap_is_used_when_docker_does_not_answer(tmp_path):
    assert open_sandbox(tmp_path).name == "bubblewrap"


@pytest.mark.parametrize(("name", "remedy"), [("docker", "Start it"), ("none", "docker or bubblewrap")])
def test_a_named_sandbox_is_never_replaced(tmp_path, name, remedy):
    with pytest.raises(SandboxError, match=remedy):
        open_sandbox(tmp_path, name)


def test_without_a_working_sandbox_the_remedy_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SandboxError, match="Install the bubblewrap package"):
        open_sandbox(tmp_path, "bubblewrap")
    (tmp_path / "bwrap").write_text(
        "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
    )
    (tmp_path / "bwrap").chmod(0o755)
    with pytest.raises(
        SandboxError, match=r"uid map: Permission denied\. Allow unprivileged user namespaces"
    ):
        open_sandbox(tmp_path, "bubblewrap")


def test_opening_removes_what_a_dead_worker_left(tmp_path):
    (tmp_path / "sandboxes/left/tmp").mkdir(parents=True)
    open_sandbox(tmp_path, "bubblewrap")
    assert list((tmp_path / "sandboxes").iterdir()) == []
