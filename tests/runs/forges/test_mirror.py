import time

import pytest

from runs.files import UnsafeFile
from runs.forges.checkout import Checkout
from runs.forges.git import GitError, GitOutage, Remote
from runs.forges.mirror import BranchMoved, Mirror
from runs.forges.submodules import fetch_submodules
from tests.support.forges.front import Front, Response
from tests.support.repos import commit, git, lay, make_repo


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo", {"app.py": "one\r\n", "run.sh": "echo\n"})


@pytest.fixture
def mirror(tmp_path):
    return Mirror.at(tmp_path / "mirror")


def fetch(mirror, repo):
    return mirror.fetch(Remote(str(repo)), "HEAD")


def test_the_locks_of_a_killed_git_stop_no_later_fetch(repo, tmp_path):
    mirror = Mirror.at(lay(tmp_path / "mirror", {"config.lock": "", "HEAD.lock": ""}))
    fetch(mirror, repo)
    (kept,) = (mirror.path / "refs/fetched").iterdir()
    lay(mirror.path, {f"{kept}.lock": "", "refs/tags/v1.lock": ""})
    moved = commit(repo, {})
    git(repo, "tag", "v1")
    assert fetch(mirror, repo) == moved


@pytest.mark.parametrize(("status", "kind"), [(503, GitOutage), (429, GitOutage), (404, GitError)])
def test_a_failing_remote_is_told_apart_from_one_that_says_no(mirror, status, kind):
    with Front(lambda request: Response(status)) as forge, pytest.raises(GitError) as caught:
        fetch(mirror, f"{forge.url}/shop.git")
    assert caught.type is kind


def test_a_commit_keeps_modes_and_takes_any_file_name(repo, mirror):
    (repo / "run.sh").chmod(0o755)
    commit(repo, {})
    base, odd = fetch(mirror, repo), 'dir/"é"\nD run.sh'
    made = mirror.commit(base, {"run.sh": b"true\n", odd: b"x", "app.py": None}, "Change")
    assert mirror.changed(base, made) == {"app.py": "000000", odd: "100644", "run.sh": "100755"}


def test_a_bundle_carries_a_commit_to_another_mirror(repo, mirror, tmp_path):
    base = fetch(mirror, repo)
    made = mirror.commit(base, {"app.py": b"two\n"}, "Change")
    other = Mirror.at(tmp_path / "other")
    fetch(other, repo)
    other.unbundle(mirror.bundle(base, made))
    assert other.read(made, "app.py") == b"two\n"


def test_a_push_stops_when_someone_else_has_moved_the_branch(repo, mirror):
    base, remote = fetch(mirror, repo), Remote(str(repo))
    ours = mirror.commit(base, {"app.py": b"two\n"}, "Ours")
    mirror.push(remote, ours, "topic")
    git(repo, "branch", "--force", "topic", theirs := commit(repo, {"app.py": "theirs"}))
    with pytest.raises(BranchMoved):
        mirror.push(remote, mirror.commit(base, {"app.py": b"three\n"}, "Again"), "topic", ours)
    assert git(repo, "rev-parse", "topic") == theirs


def test_a_checkout_ignores_attributes_and_a_planted_git_directory(repo, mirror, tmp_path):
    commit(repo, {".gitattributes": "* text eol=crlf filter=planted ident\n"})
    checkout = Checkout.make(mirror, fetch(mirror, repo), tmp_path / "work", {})
    ran = tmp_path / "ran"
    config = f'[core]\nfsmonitor = "touch {ran}"\n[filter "planted"]\nclean = "touch {ran}"\n'
    lay(checkout.tree, {".git/config": config, "app.py": "changed", "new.py": ""})
    assert (checkout.tree / "run.sh").read_bytes() == b"echo\n"
    assert (checkout.modified(), checkout.added()) == (["app.py"], ["new.py"])
    assert not ran.exists()


def test_a_link_out_of_a_checkout_is_not_read(repo, mirror, tmp_path):
    checkout = Checkout.make(mirror, fetch(mirror, repo), tmp_path / "work", {})
    (checkout.tree / "app.py").unlink()
    (checkout.tree / "app.py").symlink_to(lay(tmp_path, {"outside": "secret"}) / "outside")
    with pytest.raises(UnsafeFile):
        checkout.contents(checkout.modified())


def test_a_location_cannot_be_an_option_or_a_command(mirror, tmp_path):
    for location in (f"--upload-pack=touch {tmp_path}/ran", f"ext::sh -c touch% {tmp_path}/ran"):
        with pytest.raises(GitError):
            mirror.fetch(Remote(location), "HEAD")
    assert not (tmp_path / "ran").exists()


def test_a_submodule_is_filled_from_the_checkout_and_never_from_another_path(repo, mirror, tmp_path):
    shared = make_repo(tmp_path / "shared", {"lib.py": "shared"})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "--quiet", str(shared), "vendor")
    commit(repo, {})
    base, notes = fetch(mirror, repo), []
    found = fetch_submodules(mirror, Remote(str(repo)), base, notes.append)
    assert (
        Checkout.make(mirror, base, tmp_path / "work", found).tree / "vendor/lib.py"
    ).read_text() == "shared"

    git(repo, "submodule", "deinit", "--all")
    other = Mirror.at(tmp_path / "other")
    assert fetch_submodules(other, Remote(str(repo)), fetch(other, repo), notes.append) == {}
    assert "vendor stays empty" in notes[0]


def test_a_submodule_waits_for_a_forge_that_is_down_but_not_for_one_that_says_no(repo, mirror):
    lay(repo, {".gitmodules": '[submodule "vendor"]\npath = vendor\nurl = ../shared.git\n'})
    git(repo, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor", ".gitmodules")
    git(repo, "commit", "-m", "Add a submodule")
    base, notes = fetch(mirror, repo), []
    with Front(lambda request: Response(404)) as forge:
        remote = Remote(f"{forge.url}/acme/shop.git")
        assert fetch_submodules(mirror, remote, base, notes.append) == {} and "stays empty" in notes[0]
        forge.fail("/acme/shared.git", 503)
        with pytest.raises(GitOutage, match="submodule vendor"):
            fetch_submodules(mirror, remote, base, notes.append)


def test_a_remote_that_takes_too_long_is_an_outage(mirror, monkeypatch):
    monkeypatch.setattr("runs.forges.git.SECONDS", 0.5)
    with Front(lambda request: time.sleep(1) or Response(404)) as forge, pytest.raises(GitOutage):
        fetch(mirror, f"{forge.url}/shop.git")
