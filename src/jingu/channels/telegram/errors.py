"""The error of a failed Bot API call, with what the owner can do about it."""

from jingu.channels.health import ChannelError

RATE_LIMITED = "Telegram asked Jingu to slow down (429). It goes on after the wait."


class BotApiError(ChannelError):
    """A Bot API call failed. `code` is the HTTP status, or 0 if Telegram gave no answer."""

    def __init__(self, code: int, detail: str, retry_after: float = 0.0) -> None:
        super().__init__(_explain(code, detail), code, detail, retry_after)


def _explain(code: int, detail: str) -> str:
    if code == 401:
        return "Telegram does not accept the token. Set JINGU_TELEGRAM_TOKEN to the one from @BotFather."
    if code == 404:
        return "Telegram knows no such bot (404). Check JINGU_TELEGRAM_TOKEN and JINGU_TELEGRAM_API_URL."
    if code == 409 and "webhook" in detail.lower():
        return (
            "This bot has a webhook, so Telegram sends its messages elsewhere (409). "
            "Remove it with the Bot API's deleteWebhook, or give Jingu a bot of its own."
        )
    if code == 409:
        return (
            "Another program is polling with this bot's token (409). Stop it, or give Jingu a bot of its own."
        )
    if code == 429:
        return RATE_LIMITED
    if code == 0:
        return f"Cannot reach Telegram: {detail}. Check the network, HTTPS_PROXY and JINGU_TELEGRAM_API_URL."
    return f"Telegram answered {code}: {detail}"
