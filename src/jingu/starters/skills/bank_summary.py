import csv
import io
import re
from decimal import Decimal
from typing import Any, Literal

# Headings are matched by how they start, and earlier ones are preferred.
HEADINGS = {
    "date": (
        "date",
        "transaction date",
        "booking date",
        "post",
        "buchung",
        "datum",
        "交易时间",
        "交易日期",
        "日期",
    ),
    "payee": (
        "payee",
        "merchant",
        "name",
        "description",
        "transaction desc",
        "details",
        "交易对方",
        "摘要",
        "verwendung",
    ),
    "amount": ("amount", "transaction amount", "betrag", "金额", "交易金额"),
    "out": ("debit", "paid out", "money out", "withdrawal", "支出"),
    "in": ("credit", "paid in", "money in", "deposit", "收入"),
    "direction": ("收/支", "debit/credit", "credit/debit", "dr/cr", "type", "transaction type"),
}
OUTGOING, INCOMING, NEITHER = ("支出", "debit", "dr", "d"), ("收入", "credit", "cr", "c"), ("不计收支", "/")


def run(statement: str, top: int = 5, decimal_mark: Literal[".", ","] | None = None) -> dict[str, Any]:
    """Sum up a bank statement in CSV: money in, money out, and who was paid most.

    It needs a date column, and either an amount column (money out is negative, or marked so in a debit/credit
    column) or one column each for money out and in. Rows with no date, such as totals, are counted in
    `skipped`. If the amounts leave the decimal mark open, as 1.234 does, pass `decimal_mark`.
    """
    rows, skipped = read_rows(statement)
    mark = decimal_mark or find_mark([row.get(key, "") for _, row in rows for key in ("amount", "out", "in")])
    money_in = money_out = Decimal(0)
    payees: dict[str, Decimal] = {}
    for line, row in rows:
        try:
            amount = signed_amount(row, mark)
        except ValueError as error:
            raise ValueError(f"Line {line}: {error}") from None
        if amount >= 0:
            money_in += amount
        else:
            money_out -= amount
            # Card payments end in a reference that differs each time.
            payee = re.sub(r"[\s#*]+\d{4,}$", "", " ".join(row.get("payee", "").split())) or "(unnamed)"
            payees[payee] = payees.get(payee, Decimal(0)) - amount
    largest = sorted(payees.items(), key=lambda item: -item[1])[: max(top, 0)]
    return {
        "transactions": len(rows),
        "skipped": skipped,
        "money_in": float(money_in),
        "money_out": float(money_out),
        "net": float(money_in - money_out),
        "top_payees": [{"payee": payee, "amount": float(amount)} for payee, amount in largest],
    }


def read_rows(statement: str) -> tuple[list[tuple[int, dict[str, str]]], int]:
    """The dated rows with their line numbers, and how many others there were."""
    lines = io.StringIO(statement.lstrip("\ufeff"), newline=None).readlines()
    for start, heading in enumerate(lines[:50]):
        for delimiter in ",;\t":
            headings = next(csv.reader([heading], delimiter=delimiter), [])
            columns = find_columns(headings)
            if "date" not in columns or not ("amount" in columns or {"in", "out"} <= set(columns)):
                continue
            reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
            rows, skipped = [], 0
            for cells in reader:
                line = start + 1 + reader.line_num
                row = {key: cells[at].strip() for key, at in columns.items() if at < len(cells)}
                if not re.search(
                    r"\d{8}|\d[-/.年月 ]\w+[-/.月日 ]?|[A-Za-z]{3} \d\d?,", row.get("date", "")[:12]
                ):
                    skipped += bool("".join(cells).strip())
                elif "".join(cells[len(headings) :]).strip():
                    raise ValueError(
                        f"Line {line} has more cells than the header. Quote cells that hold {delimiter!r}."
                    )
                else:
                    rows.append((line, row))
            return rows, skipped
    raise ValueError("No header with a date column and an amount column was found.")


def find_columns(headings: list[str]) -> dict[str, int]:
    names = [heading.strip().lower() for heading in headings]
    columns: dict[str, int] = {}
    for key in ("direction", "date", "amount", "out", "in", "payee"):
        found = [at for start in HEADINGS[key] for at, name in enumerate(names) if name.startswith(start)]
        if free := [at for at in found if at not in columns.values()]:
            columns[key] = free[0]
    return columns


def find_mark(amounts: list[str]) -> str:
    marks = {match[1] for text in amounts if (match := re.search(r"([.,])\d\d?\D*$", text))}
    if len(marks) > 1 or (not marks and any(re.search(r"\d[.,]\d", text) for text in amounts)):
        raise ValueError("The amounts leave the decimal mark open. Pass decimal_mark as '.' or ','.")
    return marks.pop() if marks else "."


def signed_amount(row: dict[str, str], mark: str) -> Decimal:
    if "amount" not in row:
        return abs(number(row.get("in", ""), mark)) - abs(number(row.get("out", ""), mark))
    amount, direction = number(row["amount"], mark), row.get("direction", "").lower()
    if direction in NEITHER:
        return Decimal(0)
    return -abs(amount) if direction in OUTGOING else abs(amount) if direction in INCOMING else amount


def number(text: str, mark: str) -> Decimal:
    if text in ("", "-", "--"):
        return Decimal(0)
    match = re.fullmatch(rf"\D*?(\d+(?:[^\w{mark}]\d{{2,3}})+(?<=\d{{3}})|\d*)(?:[{mark}](\d+))?\D*", text)
    if not match or not (match[1] or match[2]):
        raise ValueError(f"{text!r} is not an amount.")
    size = Decimal(re.sub(r"\D", "", match[1]) + "." + (match[2] or "0"))
    return -size if re.search(r"[-−(]|DR$", text.upper()) else size
