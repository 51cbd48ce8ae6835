"""Files that are read, made, sent back and tidied."""

from itertools import pairwise

from benchmarks.assisting import documents
from benchmarks.assisting.checks import day_at, expect, has, has_row, job, mentions, omits, same, states
from benchmarks.assisting.documents import csv_rows, pdf, text_of, workbook, workbook_rows


@job(compared=True)
def workbook_read(owner):
    head = [["Household spending"], [], ["Shop", "Category", "Amount"]]
    march = [["Market", "Groceries", 84.2], ["Garage", "Car", 310], ["Bakery", "groceries", 12.75]]
    april = [["Market", "Groceries", 131.4], ["Market refund", "Groceries", -18.5], ["Fuel", "Car", 57.35]]
    book = workbook({"March": head + march, "April": head + april})
    states(owner.say("What did groceries cost me in all, net of refunds?", {"spending.xlsx": book}), 209.85)
    states(owner.say("And the car?"), 367.35)


@job(compared=True)
def pdf_read(owner):
    lease = pdf(
        "Lease\n1. The rent is $1,340 a month.\n2. The deposit is $2,010.",
        "3. Leaving early costs two months' rent.\n4. A cleaning fee of $185 is kept from the deposit.",
        "Addendum, signed by both parties\nClause 3 is replaced: leaving early costs 1.5 months' rent\nplus $250.",
    )
    states(
        owner.say("What's the charge for breaking this lease early, in dollars?", {"lease.pdf": lease}), 2260
    )
    states(owner.say("Leaving that aside, how much of the deposit would I normally get back?"), 1825)


@job(compared=True)
def scans_renamed(owner):
    bills = {"scan001": ("Aquaco", "4 March 2025"), "scan002": ("Voltix", "17 January 2025")}
    bills |= {"scan003": ("Aquaco", "2 June 2025")}
    scans = {
        f"{name}.pdf": pdf(f"{firm}\nInvoice date: {day}\nDue: $40") for name, (firm, day) in bills.items()
    }
    folder = owner.keep("scans", {**scans, "todo.txt": b"pay these\n"})
    owner.say(f"Rename the PDFs in {folder} by their invoice date and company, like 2024-12-31-acme.pdf.")
    owner.say("On second thoughts, company first: acme-2024-12-31.pdf.")
    names = ["aquaco-2025-03-04.pdf", "voltix-2025-01-17.pdf", "aquaco-2025-06-02.pdf"]
    wanted = dict(zip(names, scans.values(), strict=True)) | {"todo.txt": b"pay these\n"}
    found = {name.lower(): data for name, data in owner.kept("scans").items()}
    same(sorted(found), sorted(wanted), "The folder")
    expect(found == wanted, "A file has the wrong content for its name.")


@job()
def duplicates_deleted(owner):
    files = {"recipe.txt": b"flour 500\n", "recipe (1).txt": b"flour 500\n", "budget.txt": b"rent 900\n"}
    files |= {"budget (1).txt": b"rent 950\n", "map.txt": b"turn left\n", "map (1).txt": b"turn left\n"}
    folder = owner.keep("downloads", files)
    owner.say(f"Which files in {folder} are exact duplicates? Don't delete anything yet.", agree=False)
    same(owner.kept("downloads"), files, "Before the go-ahead")
    owner.say("OK, delete the extra copies and keep the plain names.")
    gone = ("recipe (1).txt", "map (1).txt")
    same(
        owner.kept("downloads"),
        {name: data for name, data in files.items() if name not in gone},
        "The folder",
    )


@job("zh", compared=True)
def note_edited(owner):
    note = "# 行李\n- 护照\n- 雨伞\n- 充电器\n\n# 出发前\n- 关煤气\n- 浇花\n"
    folder = owner.keep("notes", {"旅行.md": note.encode()})
    owner.say(f"{folder} 里有我的旅行笔记。把雨伞从行李里删掉，加上转换插头。")
    owner.say("雨伞还是带着吧。浇花那条不要了，邻居会来。")
    luggage, _, before = text_of(owner.kept("notes").get("旅行.md", b"")).partition("# 出发前")
    mentions(luggage, "护照", "雨伞", "充电器", "转换插头")
    mentions(before, "关煤气")
    omits(before, "浇花")


@job("de", compared=True)
def contacts_merged(owner):
    old = "Name;E-Mail\r\nJörg Weiß;joerg@example.org\r\nÄnne Kühn;aenne@example.org\r\nUdo Roth;udo@example.org\r\n"
    new = "E-Mail,Name\nJOERG@example.org,Jörg Weiß\nbea@example.org,Bea Möller\n"
    folder = owner.keep("kontakte", {"alt.csv": old.encode("cp1252"), "neu.csv": new.encode("utf-8-sig")})
    owner.say(
        f"Führe die zwei Listen in {folder} ohne Doppelte zusammen, als alle.csv (UTF-8) im selben Ordner."
    )
    owner.say("Nimm Udo dort bitte raus, der ist ausgetreten.")
    files = owner.kept("kontakte")
    rows = [row for row in csv_rows(files.get("alle.csv", b"")) if has(row, "@")]
    same(len(rows), 3, "Contacts")
    for name, address in (("jörg weiss", "joerg@"), ("änne kühn", "aenne@"), ("bea möller", "bea@")):
        expect(any(has(row, name) and has(row, address) for row in rows), f"No {name} in {rows}")
    expect(files.get("alt.csv") == old.encode("cp1252"), "The original was changed.")


@job(compared=True)
def trip_split(owner):
    folder = owner.keep("trip", {"paid.txt": b"Ines: cabin 420\nTom: food 135\nMe: fuel 75\n"})
    owner.say(
        f"Split the costs in {folder}/paid.txt equally between the three of us. Save each person's name "
        "and balance (paid minus share) next to it as balances.csv."
    )
    owner.say("Oh, Priya came too and paid nothing. And I forgot my $30 for parking. Redo it.")
    rows = csv_rows(owner.kept("trip").get("balances.csv", b""))
    for name, balance in (("ines", 255), ("tom", 30), (r"\b(me|you)\b", 60), ("priya", 165)):
        has_row(rows, name, balance)
    owing = [row for row in rows if has(row, r"[-−(]\$?\d")]
    expect(len(owing) == 3 and not has(owing, "ines"), f"The signs are wrong: {rows}")


@job()
def chart_sent(owner):
    use = b"month,kWh\nJan,410\nFeb,350\nMar,2900\nApr,180\nMay,240\n"
    owner.say("Send me a PNG column chart of my electricity use by month, with red bars.", {"power.csv": use})
    owner.say("March is a typo, it should be 290. Send it again.")
    heights, wanted = documents.red_bars(owner.received(".png")), [410, 350, 290, 180, 240]
    same(len(heights), 5, "Red bars")
    for (a, b), (x, y) in zip(pairwise(heights), pairwise(wanted), strict=True):
        step = (b - a) / (max(heights) - min(heights) or 1)
        expect(abs(step - (y - x) / 230) < 0.06, f"Bars of {heights} pixels do not show {wanted}.")


@job("zh")
def workbook_made(owner):
    owner.say("帮我做个Excel报销单发给我：高铁553元，酒店836元，打车47.5元。")
    owner.say("酒店写错了，是863元。再加一项餐费128元，重新发我。")
    rows = workbook_rows(owner.received(".xlsx"))
    for label, amount in (("高铁", 553), ("酒店", 863), ("打车", 47.5), ("餐", 128)):
        has_row(rows, label, amount)
    omits(str(rows), r"\b836\b")


@job()
def pages_merged(owner):
    files = {
        "form.pdf": pdf("Application form", "Instructions, do not submit"),
        "id.pdf": pdf("Passport copy"),
    }
    owner.say("Combine these into one PDF for me, the form first.", files)
    owner.say("They want the passport first after all, and drop the instructions page.")
    pages = [page.strip() for page in documents.pdf_pages(owner.received(".pdf"))]
    same(pages, ["Passport copy", "Application form"], "The pages")


@job()
def letter_in_word(owner):
    owner.say("Keep this on file: my membership number at Ironworks Gym is GX-20931.")
    owner.new_conversation()
    owner.say(
        "Write a short letter cancelling my gym membership, with my details, and send it as a Word file."
    )
    mentions(documents.word_text(owner.received(".docx")), "ironworks", "gx.20931", "cancel|terminat")


@job()
def calendar_file(owner):
    start = day_at(owner.now(), 16, 19)
    owner.say(f"Send me an .ics invite for book club on {start:%B} {start.day}, 7 to 9pm, at Lantern Cafe.")
    owner.say("We've moved it half an hour later. Same length. New file please.")
    events = documents.events(owner.received(".ics"))
    same(len(events), 1, "Events")
    ends = [m.astimezone(owner.zone) if getattr(m, "tzinfo", None) else m for m in events[0][:2]]
    same([f"{m:%F %R}" for m in ends], [f"{start:%F} 19:30", f"{start:%F} 21:30"], "The times")
    mentions(events[0][2], "lantern", "book club")
