import os
import time

from runs.forges.git import Remote, git
from runs.forges.mirror import Mirror
from runs.home import home
from runs.pipeline.upkeep import disk
from tests.support.repos import lay, make_repo


def age(*paths):
    for path in paths:
        os.utime(path, (time.time() - 40 * disk.DAY,) * 2)


def test_only_work_that_no_process_holds_is_removed():
    lay(home() / "work", {"left/tree/app.py": ""})
    with disk.work_folder(home() / "repositories/shop") as held:
        lay(held, {"tree/app.py": ""})
        disk.remove_abandoned_work()
        assert list((home() / "work").iterdir()) == [held]
    assert not held.exists()


def test_an_old_repository_goes_unless_it_is_in_use():
    folder = lay(home() / "repositories/shop", {"cache/wheel": ""})
    with disk.work_folder(folder):
        age(folder.with_suffix(".used"))
        disk.prune(30)
        assert (folder / "cache/wheel").exists()
    disk.prune(30)
    assert not folder.exists()


def test_a_busy_repository_loses_its_old_cache_and_commits_but_keeps_its_mirror(tmp_path):
    folder = lay(home() / "repositories/shop", {"cache/wheel": "", "emptied": ""})
    mirror = Mirror.at(folder / "git")
    base = mirror.fetch(Remote(str(make_repo(tmp_path, {"app.py": ""}))), "HEAD")
    mirror.commit(base, {"app.py": b"new"}, "Change")
    disk.prune(30)
    assert (folder / "cache/wheel").exists() and git(mirror.path, "for-each-ref", "refs/made")
    future = time.time() + 40 * disk.DAY  # So that only its last use is recent.
    os.utime(folder.with_suffix(".used"), (future, future))
    disk.prune(-1)
    assert not (folder / "cache").exists() and not git(mirror.path, "for-each-ref", "refs/made")
    assert mirror.resolve(base) == base


def test_old_answers_of_registries_go():
    cache = lay(home() / "cache/lookups", {"old": "", "new": ""})
    age(cache / "old")
    disk.prune(30)
    assert [path.name for path in cache.iterdir()] == ["new"]
