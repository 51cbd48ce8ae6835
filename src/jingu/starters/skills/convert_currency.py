from decimal import ROUND_HALF_UP, Decimal
from typing import Any

RATES = "https://api.frankfurter.dev/v1/latest"
NAMES = {"€": "EUR", "£": "GBP", "RMB": "CNY", "人民币": "CNY", "美元": "USD", "欧元": "EUR", "日元": "JPY"}
WITHOUT_CENTS = ("JPY", "KRW", "ISK")


def run(ctx: Any, amount: float, source: str, target: str) -> dict[str, Any]:
    """Convert money between about 30 currencies, at the latest daily reference rate.

    `source` and `target` are codes such as USD. The rates come from Frankfurter, and `date` is the day of the
    rate. A bank's own rate will be somewhat worse.
    """
    source, target = code(source), code(target)
    rate, day = 1.0, None
    if source != target:
        response = ctx.http.get(RATES, params={"base": source, "symbols": target})
        if response.status_code in (404, 422):
            raise ValueError(f"There is no rate from {source} to {target}.")
        reply = response.raise_for_status().json()
        rate, day = reply["rates"][target], reply["date"]
    step = Decimal("1" if target in WITHOUT_CENTS else "0.01")
    converted = (Decimal(str(amount)) * Decimal(str(rate))).quantize(step, ROUND_HALF_UP)
    return {"amount": float(converted), "currency": target, "rate": rate, "date": day}


def code(text: str) -> str:
    name = NAMES.get(text.strip().upper(), text.strip().upper())
    if not (len(name) == 3 and name.isascii() and name.isalpha()):
        raise ValueError(f"{text!r} does not name one currency. Use a code such as USD.")
    return name
