import pytest

from dashboard import keys, rotation
from dashboard.models import SingleSignOn
from runs.errors import UserError
from runs.models import Forge
from runs.pipeline.upkeep import presence
from tests.support.home import Home

# Kills the command just before it replaces a file, or just after it writes a secret, for the nth time.
KILLED = """
import itertools, os, pathlib, sys
from django.db.models import QuerySet
from dashboard.cli import main

steps, replace, update = itertools.count(), pathlib.Path.replace, QuerySet.update
def step():
    if next(steps) == int(sys.argv[1]):
        os.kill(os.getpid(), 9)
pathlib.Path.replace = lambda *given: (step(), replace(*given))[1]
QuerySet.update = lambda rows, **given: (update(rows, **given), "token" in given and step())[0]
sys.exit(main(["rotate-key"]))
"""


def secrets():
    return Forge.objects.values_list(
        "token", "webhook_secret"
    ).get(), SingleSignOn.objects.get().client_secret


def test_every_secret_moves_to_a_new_key_and_the_old_one_opens_none(stocked, settings):
    before, old = secrets(), keys.load_keys()
    assert "Encrypted 3 secrets" in stocked.cli("rotate-key").out
    settings.ENCRYPTION_KEYS = keys.load_keys()
    assert len(keys.load_keys()) == 1 and keys.load_keys() != old and secrets() == before
    assert {path.stat().st_mode & 0o777 for path in (keys.keys_file(), keys.retired_file())} == {0o600}
    settings.ENCRYPTION_KEYS = old
    for model in (Forge, SingleSignOn):
        with pytest.raises(UserError, match="another key"):
            model.objects.get()


def test_a_backup_from_before_two_rotations_still_opens(stocked, settings, tmp_path):
    before = secrets()
    stocked.cli("backup", tmp_path / "backup.gz")
    for _ in range(2):
        assert stocked.cli("rotate-key").code == 0
        settings.ENCRYPTION_KEYS = keys.load_keys()
    assert stocked.cli("restore", tmp_path / "backup.gz", "--replace").code == 0
    assert secrets() == before


def test_nothing_rotates_under_a_running_worker_or_with_the_wrong_key(stocked, settings):
    before = keys.load_keys()
    settings.ENCRYPTION_KEYS = [keys.new_key()]
    assert "another key" in stocked.cli("rotate-key").err
    with pytest.raises(UserError, match="another key"):
        rotation.check_keys()
    settings.ENCRYPTION_KEYS = before
    presence.beat("slow", 2)
    assert "still running" in stocked.cli("rotate-key").err
    assert keys.load_keys() == before and not keys.retired_file().exists()


def test_a_rotation_that_is_killed_at_each_step_loses_nothing(tmp_path):
    """Each attempt first reads every secret, and would exit with 2 if the one before had lost a key."""
    home = Home(tmp_path)
    home.script("for name in 'ab': models.Registry.objects.create(url=name, token=f'made-up-{name}')")
    assert [home.python(KILLED, step).returncode for step in range(6)] == [-9, -9, -9, -9, -9, 0]
    assert len((tmp_path / "keys").read_text().split()) == 1
    tokens = home.script("print(*models.Registry.objects.order_by('url').values_list('token', flat=True))")
    assert tokens.stdout == b"made-up-a made-up-b\n"


@pytest.mark.parametrize("text", ["", "not a key\n", "A" * 43])
def test_a_broken_keys_file_is_refused_and_not_replaced(text):
    keys.keys_file().write_text(text)
    with pytest.raises(UserError, match="Put back a copy"):
        keys.load_keys()
    assert keys.keys_file().read_text() == text


def test_a_lost_key_stops_the_server_until_the_secrets_are_left_behind(tmp_path):
    home = Home(tmp_path)
    home.script("models.Registry.objects.create(url='kept', token='made-up')")
    (tmp_path / "keys").unlink()
    assert b"Put back the keys file" in home.run("serve", "--port", "0", "--workers", "0").stderr
    home.output("restore", "-", "--replace", "--without-secrets", stdin=home.output("backup", "-"))
    left = home.script("print(*models.Registry.objects.values_list('url', 'token'))")
    assert left.stdout == b"('kept', '')\n"
