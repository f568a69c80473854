import json
import subprocess
import sys

from dashboard.cli import main
from tests.support.repos import lay

FILES = {"requirements.txt": "synth-1==1.0.0\nsynth-2==3.3.4\ngone==1\n???\n"}


def test_json_goes_to_stdout_and_warnings_to_stderr(serve_index, tmp_path, capsys):
    serve_index()
    assert main(["scan", str(lay(tmp_path, FILES)), "--json"]) == 0
    out, err = capsys.readouterr()
    expected = {"ecosystem": "python", "name": "synth-1", "file": "requirements.txt", "direct": True}
    expected |= {
        "status": "outdated",
        "current": "1.0.0",
        "target": "3.3.4",
        "kind": "major",
        "advisories": [],
    }
    assert expected.items() <= json.loads(out)["dependencies"][0].items()
    assert "requirements.txt:4: This is not a requirement" in err
    assert "gone: No release" in err


def test_the_table_shows_what_needs_attention_as_plain_text(serve_index, tmp_path, capsys):
    serve_index({"pypi": {"gone": [{"version": "1", "yanked": "[bold]\x1b[2Jwhy"}]}})
    main(["scan", str(lay(tmp_path, FILES))])
    out = capsys.readouterr().out
    assert ["synth-1", "1.0.0", "3.3.4", "major"] in [line.split()[:4] for line in out.splitlines()]
    assert "synth-2" not in out
    assert "1 is withdrawn: [bold] [2Jwhy" in out
    assert "3 direct and 0 transitive in 1 project · 1 major · 2 current" in out


def test_write_edits_manifests_and_names_the_lock_command(serve_index, tmp_path, capsys):
    serve_index()
    lock = '[[package]]\nname = "synth-1"\nversion = "1.0.0"\n'
    lay(
        tmp_path,
        {"api/pyproject.toml": '[tool.poetry.dependencies]\nsynth-1 = "^1.0"\n', "api/poetry.lock": lock},
    )
    assert main(["scan", str(tmp_path), "--write"]) == 0
    assert (tmp_path / "api/pyproject.toml").read_text().endswith('synth-1 = "^3.3"\n')
    assert (tmp_path / "api/poetry.lock").read_text() == lock
    assert "Next, run in api: poetry update --lock" in capsys.readouterr().err


def test_a_project_that_cannot_be_written_does_not_stop_the_others(serve_index, tmp_path):
    serve_index()
    lay(
        tmp_path,
        {"a/setup.py": "setup(install_requires=['synth-1' '==1'])", "b/requirements.txt": "synth-1==1"},
    )
    assert main(["scan", str(tmp_path), "--write"]) == 1
    assert (tmp_path / "b/requirements.txt").read_text() == "synth-1==3.3.4"


def test_a_variable_in_a_manifest_is_not_expanded(tmp_path, capsys, monkeypatch, serve_index):
    index = serve_index()
    monkeypatch.setenv("INDEX", f"{index.url}/simple")
    lay(tmp_path, {"Pipfile": '[[source]]\nname = "x"\nurl = "${INDEX}"\n[packages]\nsynth-1 = "*"'})
    main(["scan", str(tmp_path), "--json"])
    [row] = json.loads(capsys.readouterr().out)["dependencies"]
    assert (row["status"], row["registries"], index.requests) == ("unknown", ["${INDEX}"], [])


def test_it_starts_without_django(serve_index, tmp_path):
    serve_index()
    code = "import sys, dashboard.cli as cli; cli.main(); sys.exit('django' in sys.modules)"
    subprocess.run(
        [sys.executable, "-c", code, "scan", lay(tmp_path, FILES)], check=True, capture_output=True
    )
