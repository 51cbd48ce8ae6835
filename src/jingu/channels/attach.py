"""Mounts the routes on which chat services call Jingu."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jingu.services import Services

if TYPE_CHECKING:
    from fastapi import FastAPI


def mount_channels(app: FastAPI, services: Services) -> None:
    """Adds the routes on which channels call Jingu."""
    if channel := services.platform.outbox.channels.get("feishu"):
        from jingu.channels import feishu

        if isinstance(channel, feishu.Feishu):
            feishu.mount_webhook(app, services.platform.clock, channel)
