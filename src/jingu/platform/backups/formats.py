"""Upgrading stored data: for each format, back it up and load that backup through a step.

For a new format, raise `FORMAT` in `platform/store`, add a step here, and run `python -m tests.fixtures.make_format`.
"""

from __future__ import annotations

import logging

from jingu.platform import store as stores
from jingu.platform.background.leases import Leases
from jingu.platform.backups.archive import open_archive
from jingu.platform.backups.backup import Step, backup_name, load, require_alone, save
from jingu.platform.backups.format_2 import to_format_2
from jingu.platform.clock import Clock
from jingu.platform.errors import Misconfigured
from jingu.platform.home import server_name
from jingu.platform.settings import Environment
from jingu.platform.store import Store, format_of

log = logging.getLogger(__name__)

STEPS: dict[int, Step] = {1: to_format_2}
"""The step from each format to the next. Adding a field or an index to a collection needs none."""


async def upgrade(env: Environment, store: Store) -> None:
    leases = Leases(store, Clock(), server_name(env.home), seconds=600)
    async with leases.hold("upgrade"):
        old, new = await format_of(store), stores.FORMAT
        if old is None or old == new:
            return  # Another server has just done it.
        if any(number not in STEPS for number in range(old, new)):
            raise Misconfigured(f"The data is in format {old}, which this Jingu cannot upgrade.")
        await require_alone(leases, "upgrade")
        for number in range(old, new):
            await _convert(env, store, number)


async def _convert(env: Environment, store: Store, old: int) -> None:
    backup = backup_name(env.home / "backups", f"before-format-{old + 1}")
    await save(env, store, old, backup)
    log.warning("Upgrading the data from format %d to %d. The way back is in %s", old, old + 1, backup)
    with open_archive(backup) as archive:
        try:
            await load(store, archive, backup, STEPS[old])
        except Exception as error:
            await load(store, archive, backup)
            raise Misconfigured(
                f"The upgrade from format {old} failed, and the data is as it was: {error!r}"
            ) from error
