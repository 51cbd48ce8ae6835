"""The client's methods for running the installation: keys, secrets, reports and the check-up."""

from __future__ import annotations

from collections.abc import Sequence

from jingu.client.connection import Connection, Json, route


class InstallationMethods(Connection):
    def keys(self) -> list[Json]:
        return self._list("/keys")

    def create_key(self, name: str, skills: Sequence[str]) -> Json:
        """Create a key that may invoke these skills. Its `token` is shown only now."""
        return self._json("POST", "/keys", {"name": name, "skills": skills})

    def revoke_key(self, name: str) -> None:
        self.request("DELETE", route("keys", name))

    def secrets(self) -> list[Json]:
        """List the secrets' names and hosts, without their values."""
        return self._list("/secrets")

    def set_secret(self, name: str, value: str, hosts: Sequence[str] = (), send_as: str = "bearer") -> Json:
        return self._json("PUT", route("secrets", name), {"value": value, "hosts": hosts, "send_as": send_as})

    def delete_secret(self, name: str) -> None:
        self.request("DELETE", route("secrets", name))

    def trace(self, trace_id: str) -> Json:
        """Return all that one trigger caused. The id of a run or change leads to its trace."""
        return self._json("GET", route("traces", trace_id))

    def judge_agreement(self) -> Json:
        return self._json("GET", "/judge")

    def spend(self, days: int = 30) -> Json:
        return self._json("GET", "/spend", days=days)

    def send_digest(self) -> Json:
        return self._json("POST", "/reports/digest/send")

    def doctor(self) -> list[Json]:
        """Check every part, with one tiny call to each model."""
        return list(self.request("POST", "/doctor")["items"])
