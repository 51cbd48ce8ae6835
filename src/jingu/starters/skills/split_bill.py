from dataclasses import dataclass, field
from decimal import ROUND_HALF_UP, Decimal
from typing import Any


@dataclass
class Expense:
    paid_by: str
    amount: float
    shared_by: list[str] = field(default_factory=list)
    what: str = ""


def run(people: list[str], expenses: list[Expense], tip_percent: float = 0) -> dict[str, Any]:
    """Split shared expenses to the cent, and say who pays whom to settle up.

    An expense is shared equally by its `shared_by`, or by everyone. `tip_percent` is added to each expense,
    as paid by its payer. Odd cents go to those who have had the fewest, so the shares add up to the total.
    """
    names = {name.strip().casefold(): name.strip() for name in people}
    if not people or len(names) < len(people):
        raise ValueError("List each person once.")

    def person(name: str) -> str:
        if name.strip().casefold() not in names:
            raise ValueError(f"{name!r} is not among the people.")
        return names[name.strip().casefold()]

    paid, shares, odd = (dict.fromkeys(names.values(), 0) for _ in range(3))
    for expense in expenses:
        exact = Decimal(str(expense.amount)) * (100 + Decimal(str(tip_percent)))
        cents = int(exact.to_integral_value(ROUND_HALF_UP))
        paid[person(expense.paid_by)] += cents
        sharers = list(dict.fromkeys(map(person, expense.shared_by or people)))
        each, left = divmod(cents, len(sharers))
        for place, name in enumerate(sorted(sharers, key=lambda name: odd[name])):
            shares[name] += each + (place < left)
            odd[name] += place < left
    return {
        "total": sum(paid.values()) / 100,
        "shares": {name: cents / 100 for name, cents in shares.items()},
        "transfers": settle({name: paid[name] - shares[name] for name in paid}),
    }


def settle(balances: dict[str, int]) -> list[dict[str, Any]]:
    transfers = []
    while any(balances.values()):
        debtor = min(balances, key=lambda name: balances[name])
        creditor = max(balances, key=lambda name: balances[name])
        cents = min(-balances[debtor], balances[creditor])
        balances[debtor] += cents
        balances[creditor] -= cents
        transfers.append({"from": debtor, "to": creditor, "amount": cents / 100})
    return transfers
