"""The Feishu app's settings."""

from __future__ import annotations

from dataclasses import dataclass

from jingu.platform.errors import Misconfigured
from jingu.platform.network.hosts import is_http_url
from jingu.platform.settings import setting


@dataclass(frozen=True)
class FeishuSettings:
    """Feishu and Lark"""

    app_id: str = setting("JINGU_FEISHU_APP_ID", "", "The id of your custom app, like `cli_a1b2c3`.")
    app_secret: str = setting("JINGU_FEISHU_APP_SECRET", "", "That app's secret.", secret=True)
    allowed_user_ids: tuple[str, ...] = setting(
        "JINGU_FEISHU_ALLOWED_USER_IDS",
        (),
        "Open ids (`ou_...`) of the users who may talk to the bot. If unset, nobody may.",
    )
    api_url: str = setting(
        "JINGU_FEISHU_API_URL", "https://open.feishu.cn", "For Lark, `https://open.larksuite.com`."
    )
    webhook: bool = setting(
        "JINGU_FEISHU_WEBHOOK", False, "Take events at `/channels/feishu` and open no long connection."
    )
    encrypt_key: str = setting(
        "JINGU_FEISHU_ENCRYPT_KEY", "", "The app's Encrypt Key. The webhook needs it.", secret=True
    )
    verification_token: str = setting(
        "JINGU_FEISHU_VERIFICATION_TOKEN",
        "",
        "The app's Verification Token. If set, the webhook checks it as well as the signature.",
        secret=True,
    )


def check(settings: FeishuSettings) -> None:
    """Raises `Misconfigured` if a setting is missing or malformed."""
    if not (settings.app_id and settings.app_secret):
        raise Misconfigured(
            "Set JINGU_FEISHU_APP_ID and JINGU_FEISHU_APP_SECRET, from the developer console."
        )
    if not is_http_url(settings.api_url) or not settings.api_url.isprintable():
        raise Misconfigured("JINGU_FEISHU_API_URL must be a URL such as https://open.larksuite.com.")
    if settings.webhook and not settings.encrypt_key:
        raise Misconfigured("Set JINGU_FEISHU_ENCRYPT_KEY. Without it, anyone could call Feishu's webhook.")
    for user in settings.allowed_user_ids:
        if not user.startswith("ou_"):
            raise Misconfigured(
                f"JINGU_FEISHU_ALLOWED_USER_IDS holds {user!r}, which is not an open id (ou_...). "
                "Leave it empty and write to the bot to learn yours."
            )
