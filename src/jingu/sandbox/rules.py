"""The rules of each runtime, told briefly enough for a model's prompt."""

RULES = """\
Write ordinary Python 3.11 with a top-level entry function. Arguments arrive as JSON, converted to their \
annotations. Return JSON-like data: tuples, sets, dates, Decimal, Enum and dataclasses are converted, and \
NaN becomes null. Raise ValueError to refuse bad input. Globals are fresh on every call.
Import only: abc, array, base64, binascii, bisect, calendar, cmath, codecs, collections, colorsys, \
contextlib, copy, csv, dataclasses, datetime, decimal, difflib, email.utils, enum, fnmatch, fractions, \
functools, graphlib, hashlib, heapq, hmac, html, html.parser, io (StringIO, BytesIO), ipaddress, itertools, \
json, keyword, math, numbers, operator, pprint, random, re, shlex, statistics, string, struct, textwrap, time, \
tomllib, typing, unicodedata, urllib.parse, uuid, xml.etree.ElementTree, zlib, zoneinfo, \
__future__, collections.abc, html.entities, json.decoder, sys (maxsize, float_info, exit), types (SimpleNamespace).
Not available: files, network, os, subprocess, threads, async, eval, exec, open, input, globals, locals, \
metaclasses, __del__, interpreter internals such as __globals__, private attributes of library objects, \
and changing modules or library classes. Time, memory and output are limited."""

FULL_RULES = """\
Write ordinary Python 3.11. The whole standard library, async, threads, child processes and the skill's \
installed dependencies are available. Arguments arrive as JSON, converted to their annotations; a parameter \
annotated Path or bytes gets a file. Return JSON-like data, a data frame, an array or a pydantic model; a \
returned Path or bytes is a file, and NaN becomes null. Raise ValueError to refuse bad input. Nothing carries \
over between runs. The skill's own folder is read-only, and only the working directory can be written. The \
network is HTTP and HTTPS, through any library, to the granted hosts only; child processes have none. Granted \
secrets are in os.environ. A new dependency or host waits for the owner, so prefer what the skill has. Time, \
memory, processes, disk and output are limited."""

CTX_RULES = """\
A skill reaches the outside only through a parameter named ctx, and only as its permissions allow:
- ctx.http.get/head/post/put/patch/delete(url, params=, headers=, json=, data=, secret=, timeout=) gives a \
response with .status_code, .ok, .text, .json(), .headers, .url, .elapsed and .raise_for_status(). secret is \
the name of a stored secret, which the server attaches. Network faults raise ConnectionError or TimeoutError.
- ctx.state.get(key, default), .set(key, value), .delete(key) and .keys() keep JSON values between calls.
- ctx.files.read(path), .write(path, text), .delete(path), .list() and .exists(path) keep text files.
- ctx.llm(prompt, system=, max_tokens=) gives a model's reply as text.
- ctx.notify(text) sends the owner a message.
- ctx.call(name, **arguments) gives another skill's output."""
