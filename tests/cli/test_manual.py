"""The manual's examples and tables hold for the product."""

import re

from tests.support import ROOT

DOCS = ROOT / "docs"


async def test_every_route_in_the_rest_page_exists(jingu):
    paths = (await jingu.http.get("/openapi.json")).json()["paths"]
    listed = re.findall(r"`(GET|PUT|POST|PATCH|DELETE) (?:/v1)?(/[^`]+)`", (DOCS / "rest.md").read_text())
    assert len(listed) > 40
    served = {(method.upper(), path.removeprefix("/v1")) for path in paths for method in paths[path]}
    assert set(listed) - served == set()


def test_every_link_between_pages_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    links = [
        (page.name, (page.parent / target if target else page), anchor)
        for page in [ROOT / "README.md", *DOCS.glob("*.md")]
        for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text())
    ]
    assert links
    assert [
        link for link in links if not link[1].exists() or (link[2] and link[2] not in anchors(link[1]))
    ] == []
