"""Money is set aside before each model request, under one lock for all workers."""

from dataclasses import dataclass
from datetime import datetime

import msgspec
from django.db import transaction
from django.db.models import F, Q, Sum
from django.utils import timezone

from runs.agent.values import Turn
from runs.models import Event, Installation, Run, Spend
from runs.pipeline.log import RunLog
from runs.triage.policy import Budget


def month_start() -> datetime:
    return timezone.now().replace(day=1, hour=0, minute=0, second=0, microsecond=0)


def spent(which: Q) -> float:
    return Spend.objects.filter(which).aggregate(total=Sum("dollars"))["total"] or 0


def spent_this_month() -> float:
    return spent(Q(at__gte=month_start()))


@dataclass
class Meter:
    run: Run
    log: RunLog
    budget: Budget
    reserved: Spend | None = None

    def left(self) -> float:
        stored = Installation.get()
        limits = [
            stored.monthly_dollars - spent_this_month(),
            self.budget.run_dollars - spent(Q(run=self.run)),
        ]
        if self.run.sweep_id:
            limits.append(self.budget.sweep_dollars - spent(Q(run__sweep=self.run.sweep_id)))
        return 0 if stored.paused else max(0, min(limits))

    def reserve(self, dollars: float) -> float:
        with transaction.atomic():
            Installation.objects.update(paused=F("paused"))  # Takes the lock, on every database.
            self.reserved = Spend.objects.create(run=self.run, dollars=min(dollars, self.left()))
        return self.reserved.dollars

    def record(self, turn: Turn) -> None:
        """A request whose cost cannot be stored, or whose worker dies, counts at what was set aside."""
        spend, self.reserved = self.reserved or Spend(run=self.run), None
        spend.dollars = turn.dollars
        with transaction.atomic():
            spend.save()
            Run.objects.filter(pk=self.run.pk).update(dollars=F("dollars") + turn.dollars)
        self.log.add(Event.Kind.TURN, msgspec.json.encode(turn).decode())

    def cancelled(self) -> bool:
        return self.log.cancelled()
