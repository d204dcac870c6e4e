"""Where the cache, the reviews and the config live."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    """Return the folder of cached results, which `LMHEAD_CACHE_DIR` overrides."""
    return _folder("LMHEAD_CACHE_DIR", platformdirs.user_cache_dir("lmhead"))


def data_folder() -> Path:
    """Return the folder of the reviews, which `LMHEAD_DATA_DIR` overrides."""
    return _folder("LMHEAD_DATA_DIR", platformdirs.user_data_dir("lmhead"))


def config_folder() -> Path:
    """Return the folder of settings and word lists, which `LMHEAD_CONFIG_DIR` overrides."""
    return _folder("LMHEAD_CONFIG_DIR", platformdirs.user_config_dir("lmhead"))


def _folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or default).expanduser()
