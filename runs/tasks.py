"""Celery only wakes workers. What is owed, and who has it, is in the database."""

from typing import Any

from celery import Celery
from django.conf import settings

from runs.home import home

TICK_SECONDS = 5


def _broker() -> dict[str, Any]:
    if settings.REDIS_URL:
        return {"broker_url": settings.REDIS_URL}
    folder = home() / "broker"
    folder.mkdir(exist_ok=True)
    places = dict.fromkeys(("data_folder_in", "data_folder_out", "control_folder"), str(folder))
    return {"broker_url": "filesystem://", "broker_transport_options": places | {"polling_interval": 0.1}}


app = Celery("greenbump")
app.conf.update(
    **_broker(),
    task_default_queue="quick",
    task_ignore_result=True,
    task_publish_retry=False,  # The next tick nudges again.
    worker_prefetch_multiplier=1,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    beat_schedule={"tick": {"task": "tick", "schedule": TICK_SECONDS, "options": {"expires": TICK_SECONDS}}},
    beat_scheduler="celery.beat:Scheduler",
)


@app.task(name="work")
def work(queue: str) -> None:
    from runs.pipeline.worker import drain

    drain(queue)


@app.task(name="tick")
def tick() -> None:
    from runs.pipeline.schedule import tick

    tick()
