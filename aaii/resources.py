"""Where the shipped files and the cache are."""

import os
from pathlib import Path


def shipped(name: str) -> Path:
    """The folder ``r`` or ``datasets``: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name


def cache_folder() -> Path:
    """The folder for downloads: ``AAII_CACHE``, or the platform's cache folder."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("AAII_CACHE") or user_cache_path("aaii"))
