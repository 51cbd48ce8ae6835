"""Runs `uv pip ARGUMENTS` with the package index that pip is set to use, which uv would not read by itself."""

import os
import sys
from pathlib import Path

from uv import find_uv_bin

# Jingu may not be installed yet. This module of it needs only the standard library.
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "src"))
from jingu.skills.dependencies.index_settings import index_settings

settings = index_settings(os.environ)
os.execve(find_uv_bin(), ["uv", "pip", *sys.argv[1:], *settings.options], os.environ | settings.variables)
