from dashboard.settings.base import *  # noqa: F403
