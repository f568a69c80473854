import logging
import threading
import time
from collections.abc import Callable

from django.db import OperationalError, connection

HOUR = 3600
logger = logging.getLogger(__name__)


def every(seconds: float, *chores: Callable[[], object]) -> None:
    """Now, and again after each pause, in a thread that lasts as long as the process."""

    def repeat() -> None:
        while True:
            for chore in chores:
                attempt(chore)
            time.sleep(seconds)

    threading.Thread(target=repeat, daemon=True).start()


def attempt(chore: Callable[[], object]) -> None:
    try:
        chore()
    except OperationalError as error:
        logger.warning("The database did not answer: %s", str(error).partition("\n")[0])
        connection.close()
    except Exception:
        logger.exception("A chore failed, and will be tried again.")
        connection.close()
