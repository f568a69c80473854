from functools import cached_property

import msgspec
from django.db import models

from runs.evaluation.scores import scores
from runs.evaluation.values import Result, Score
from runs.models.work import Run


class Evaluation(models.Model):
    """What one `greenbump eval` has found so far. Each replay is a run under `run`."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="evaluation")
    model = models.CharField(max_length=200)
    k = models.PositiveIntegerField()
    data = models.TextField(default="[]")

    def __str__(self) -> str:
        return f"evaluation {self.run_id}"

    @cached_property
    def results(self) -> list[Result]:
        return msgspec.json.decode(self.data, type=list[Result])

    @property
    def scores(self) -> list[Score]:
        return scores(self.results, self.k)

    @property
    def dollars(self) -> float:
        return sum(self.run.runs.values_list("dollars", flat=True))
