"""A small browser for in-process tests: it keeps cookies and submits the forms that a page really has."""

from html.parser import HTMLParser

import httpx

from tests.harness import cases

SHIPPING = '''\
def run(total: float) -> float:
    """Shipping costs 4.90, and is free from a total of 50."""
    if total > 50:
        return 0.0
    return 4.9
'''
EXAMPLES = cases(({"total": 10}, 4.9), ({"total": 49.99}, 4.9), ({"total": 80}, 0))


async def mended(jingu, examples=EXAMPLES):
    """Has the improver fix `shipping`, and returns the change. With no examples, it is only proposed."""
    await jingu.publish("shipping", SHIPPING, cases=examples)
    await jingu.feedback(await jingu.invoke("shipping", total=50), ok=False, expected=0)
    await jingu.settle()
    return (await jingu.changes("shipping"))[0]


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        self.response, self.status, self.url = response, response.status_code, response.url
        self.tags, self.forms, self.links, self._text = [], [], [], []
        self._textarea = self._select = None
        self.feed(response.text)
        self.text = " ".join("".join(self._text).split())

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        self.tags.append((tag, attrs))
        if tag == "a":
            self.links.append(attrs["href"])
        elif tag == "form":
            self.forms.append((attrs["action"], {}))
        elif tag == "input" and attrs.get("type") == "checkbox":
            self.forms[-1][1][attrs["name"]] = "on" if "checked" in attrs else None
        elif tag == "input":
            self.forms[-1][1][attrs["name"]] = attrs.get("value", "")
        elif tag == "textarea":
            self._textarea = attrs["name"]
        elif tag == "select":
            self._select = attrs["name"]
        elif tag == "option" and ("selected" in attrs or self._select not in self.forms[-1][1]):
            self.forms[-1][1][self._select] = attrs["value"]

    def handle_data(self, data):
        self._text.append(data)
        if self._textarea:
            self.forms[-1][1][self._textarea], self._textarea = data.removeprefix("\n"), None

    def form(self, action, **having):
        """The address and the fields of the first form for `action`."""
        wanted = {"_action": action, **having}.items()
        found = [form for form in self.forms if form[0].startswith(action) or wanted <= form[1].items()]
        assert found, f"no form for {action} in: {self.text}"
        return found[0]

    @property
    def next(self):
        return next((attrs["href"] for _, attrs in self.tags if attrs.get("rel") == "next"), None)


class Visitor:
    def __init__(self, jingu):
        self.jingu, self.cookies = jingu, httpx.Cookies()

    async def request(self, method, path, **options):
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(self.jingu.app),
            base_url="http://127.0.0.1",
            cookies=self.cookies.jar,
            follow_redirects=True,
        ) as client:
            return Page(await client.request(method, path, **options))

    async def open(self, path, status=200):
        page = await self.request("GET", path)
        assert page.status == status, (path, page.text)
        return page

    async def submit(self, path, action, typed=None, *, status=200, **having):
        address, fields = (await self.open(path)).form(action, **having)
        assert (typed or {}).keys() <= fields.keys()
        data = {name: value for name, value in {**fields, **(typed or {})}.items() if value is not None}
        page = await self.request("POST", address, data=data)
        assert page.status == status, page.text
        return page

    async def log_in(self, token, path="/login", status=200):
        return await self.submit(path, "/login", {"token": token}, status=status)

    async def logged_in(self):
        await self.log_in(self.jingu.token)
        return self

    async def is_inside(self):
        return (await self.open("/audit")).url.path == "/audit"
