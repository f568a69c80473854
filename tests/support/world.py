"""A repository, a loopback index and a scripted model, with the ways into the pipeline."""

import json
from dataclasses import dataclass, field
from types import SimpleNamespace

from tests.support import acme
from tests.support.downloads import wheelhouse
from tests.support.model import Model, scripted
from tests.support.repos import make_repo


@dataclass
class World:
    folder: object
    serve_index: object
    monkeypatch: object
    capsys: object
    stack: object
    repo: object = None
    index: object = None
    requests: list = field(default_factory=list)

    def start(self, files=None, pypi=None, base=acme.FILES, wheels=(), **spec):
        packages = {"acme": acme.RELEASES} | (pypi or {})
        self.index = self.serve_index({"pypi": packages, "wheelhouse": wheelhouse(*wheels), **spec})
        laid = {name: text for name, text in (base | (files or {})).items() if text is not None}
        self.repo = make_repo(self.folder / "repo", laid)
        return self

    def model(self, *replies):
        model = self.stack.enter_context(Model(scripted(replies)))
        for name, value in model.env.items():
            self.monkeypatch.setenv(name, value)
        self.requests = model.requests
        return self

    def cli(self, *words):
        from dashboard.cli import main

        self.monkeypatch.setenv("DJANGO_SETTINGS_MODULE", "dashboard.settings.web")  # Undoes what it sets.
        self.capsys.readouterr()
        code = main([str(word) for word in words])
        out, err = self.capsys.readouterr()
        print(err)
        fields = json.loads(out) if "--json" in words and out else {}
        return SimpleNamespace(code=code, out=out, err=err, **fields)

    def upgrade(self, *options, package="acme"):
        return self.cli("upgrade", self.repo, package, "--json", *options)

    def triage(self, *options):
        """The groups, by the names and targets in them."""
        groups = self.cli("triage", self.repo, "--json", *options).groups
        return {
            " ".join(sorted(f"{u['name']}=={u['target']}" for u in one["updates"])): one for one in groups
        }

    def add(self, location=None):
        """Adds it as the dashboard would, and lets its first pass finish."""
        from runs.pipeline.repositories import add_repository

        repository = add_repository(None, str(location or self.repo))
        self.work()
        repository.refresh_from_db()
        return repository

    def work(self):
        from runs.pipeline import jobs, worker

        while waiting := jobs.due().first():
            worker.drain(waiting.queue)

    def sweep(self, repository):
        from runs.pipeline.repositories import request_sweep

        run = request_sweep(None, repository)
        self.work()
        run.refresh_from_db()
        assert (run.state, run.error) == ("finished", "")
        return run

    def click_upgrade(self, repository, name="acme", **options):
        from runs.models import Group
        from runs.pipeline.upgrades import request_upgrade

        run = request_upgrade(None, repository, name, **options)
        self.work()
        return Group.objects.get(runs=run)


def gates(result, status="failed"):
    return {gate["number"] for gate in result.outcome["verification"]["gates"] if gate["status"] == status}
