from typing import Any


def run(ctx: Any, url: str, contains: str = "", timeout: float = 10) -> dict[str, Any]:
    """Check that a web address answers, and say whether that has changed since the last check.

    It is up if it answers within `timeout` seconds, with a status below 400 and with the text `contains`
    in its body. `changed` is true when it has gone down or come back, and when a first check finds it down.
    """
    if not url.lower().startswith(("http://", "https://")):
        url = "https://" + url
    status = milliseconds = problem = None
    try:
        response = ctx.http.get(url, timeout=timeout)
    except (ConnectionError, TimeoutError) as error:
        problem = str(error)
    else:
        status, milliseconds = response.status_code, round(response.elapsed.total_seconds() * 1000)
        if not response.ok:
            problem = f"It answered HTTP {status}."
        elif contains not in response.text:
            problem = f"The page does not contain {contains!r}."
    up = problem is None
    key = f"{url} {contains}".strip()
    changed = up != ctx.state.get(key, True)
    if changed:
        ctx.state.set(key, up)
    return {"up": up, "changed": changed, "status": status, "milliseconds": milliseconds, "problem": problem}
