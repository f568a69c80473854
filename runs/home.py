import os
from pathlib import Path


def home() -> Path:
    """The folder that holds all data and caches. Only its owner may look inside."""
    data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share"
    folder = Path(os.environ.get("GREENBUMP_HOME") or Path(data, "greenbump")).expanduser().absolute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
