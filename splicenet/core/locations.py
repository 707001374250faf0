"""Where the settings, the bundled files and the cache are."""

import os
from pathlib import Path

from platformdirs import user_cache_path

PACKAGE = Path(__file__).resolve().parent.parent


def conf_folder() -> Path:
    """`conf/` lies inside the package in a wheel, and beside it in a checkout."""
    return PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parent / "conf"


def cache_folder() -> Path:
    """Holds fetched models and FASTA indexes. Everything in it can be made again."""
    return Path(os.environ.get("SPLICENET_CACHE") or user_cache_path("splicenet"))


def available_cores() -> int:
    """The cores that this process may use, which a scheduler may have limited."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
