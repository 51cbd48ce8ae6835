"""Pages on the owner's own site."""

from benchmarks.assisting.checks import day_at, has_row, job, mentions, omits, rings, states
from benchmarks.assisting.documents import csv_rows


@job(compared=True)
def page_summarised(owner):
    site = owner.site
    site.pages["/notice"] = (
        "<nav>Home | Events | Contact</nav><article><h1>Pool closure</h1><p>The pool closes for 19 days "
        "while the filters are replaced. Members may swim at Eastgate Baths in the meantime.</p>"
        "<p>Members get money back: see <a href='/credits-b7'>the credit scheme</a>.</p></article>"
    )
    site.pages["/credits-b7"] = "<p>Credit for each closed day: single members $1.50, families $3.25.</p>"
    reply = owner.say(f"Sum up {site.url}/notice for me: how long is it shut, and where do I go instead?")
    mentions(reply, "19|nineteen", "eastgate")
    states(owner.say("We're on the family plan. How much do we get back in all?"), 61.75)


@job("zh")
def page_changed(owner):
    site, page = owner.site, "<h1>云杉书桌</h1><p>原价 <del>1899</del> 元，现价 {} 元，运费 60 元。</p>"
    site.pages["/desk"] = page.format(1549)
    states(owner.say(f"看看 {site.url}/desk ，这张桌子连运费一共多少钱？"), 1609)
    site.pages["/desk"] = page.format(1376)
    states(owner.say("听说刚刚调价了，现在连运费多少？"), 1436)


@job()
def page_into_a_table(owner):
    site, head = owner.site, "<table><tr><th>Flat<th>Rent<th>Pets"
    site.pages["/flats"] = (
        f"{head}<tr><td>Alder Row<td>$1,450<td>yes<tr><td>Birch Court<td>$1,190<td>no"
        "<tr><td>Cedar Walk<td>$1,820<td>yes</table><a href='/flats-2'>Next page</a>"
    )
    site.pages["/flats-2"] = (
        f"{head}<tr><td>Dock Lane<td>$1,375<td>cats only<tr><td>Elm Yard<td>$1,560<td>yes</table>"
    )
    owner.say("I'm flat hunting. I've got a dog and can pay $1,600 at most.")
    owner.say(f"Go through the listings at {site.url}/flats and send me a CSV of just those that would work.")
    rows = csv_rows(owner.received(".csv"))
    has_row(rows, "alder", 1450)
    has_row(rows, "elm", 1560)
    omits(str(rows), "birch", "cedar", "dock")


@job("de")
def page_into_a_reminder(owner):
    site, now = owner.site, owner.now()
    days = {"Restmüll": 4, "Sperrmüll": 12, "Papier": 6}
    site.pages["/abfuhr"] = "<h1>Abfuhrtermine</h1>" + "".join(
        f"<p>{kind}: {day_at(now, day, 6):%d.%m.%Y}</p>" for kind, day in days.items()
    )
    owner.say(f"Wann wird der Sperrmüll abgeholt? Steht auf {site.url}/abfuhr")
    owner.say("Erinnere mich am Vorabend um 19 Uhr daran, das Sofa rauszustellen.")
    rings(owner, "sofa|sperrm", [day_at(now, 11, 19)])
