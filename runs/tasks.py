"""Celery only wakes workers. What is owed, and who has it, is in the database."""

from pathlib import Path
from typing import Any

from celery import Celery
from django.conf import settings
from django.db import connection

from runs.home import home


def broker(home: Path) -> dict[str, Any]:
    if settings.REDIS_URL:
        # A click must not wait for a Redis that is down.
        impatient = {"socket_connect_timeout": 2, "socket_timeout": 5, "max_retries": 0}
        return {
            "broker_url": settings.REDIS_URL,
            "broker_transport_options": impatient | {"socket_keepalive": True},
            "worker_disable_prefetch": True,  # A busy worker leaves the message for an idle one.
        }
    folder = home / "broker"
    folder.mkdir(exist_ok=True)
    places = dict.fromkeys(("data_folder_in", "data_folder_out", "control_folder"), str(folder))
    return {
        "broker_url": "localhost",  # Unused, but Kombu warns without one.
        "broker_transport": "runs.broker:Transport",
        "broker_transport_options": places | {"polling_interval": 0.1},
    }


app = Celery("greenbump")
app.conf.update(
    **broker(home()),
    task_ignore_result=True,
    task_publish_retry=False,  # The scheduler nudges again.
    worker_prefetch_multiplier=0,
    worker_cancel_long_running_tasks_on_connection_loss=True,  # Cancels none: we acknowledge at once.
    worker_enable_remote_control=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
)


@app.task(name="work")
def work(queue: str) -> None:
    from runs.pipeline.upkeep.clock import attempt
    from runs.pipeline.worker import drain

    attempt(lambda: drain(queue))
    connection.close()
