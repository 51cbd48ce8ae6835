# Model-written. Fault: letter case.
name: unique-emails
description: Email addresses without repeats, trimmed and in lower case, in the order first seen.
entry: unique_emails
source: |
  def unique_emails(addresses: list[str]) -> list[str]:
      seen = []
      for address in addresses:
          address = address.strip()
          if address and address not in seen:
              seen.append(address)
      return seen
reference: |
  def unique_emails(addresses: list[str]) -> list[str]:
      seen = []
      for address in addresses:
          address = address.strip().lower()
          if address and address not in seen:
              seen.append(address)
      return seen
cases:
  - {input: {addresses: [sales@example.com, help@example.com]}, expected: [sales@example.com, help@example.com]}
  - {input: {addresses: [" help@example.com", "help@example.com ", ""]}, expected: [help@example.com]}
  - {input: {addresses: []}, expected: []}
  - {input: {addresses: [sales@example.com, Sales@Example.com]}, expected: [sales@example.com]}
hidden_cases:
  - {input: {addresses: [INFO@EXAMPLE.ORG]}, expected: [info@example.org]}
  - {input: {addresses: [" Z@example.org", a@example.org, z@example.org]}, expected: [z@example.org, a@example.org]}
  - {input: {addresses: ["  "]}, expected: []}
complaints:
  - {input: {addresses: [web@example.com, ads@example.com]}, note: "Not what I wanted."}
  - {input: {addresses: [web@example.com, ads@example.com]}, expected: [ads@example.com, web@example.com]}
---
# Model-written. Fault: empty input.
name: rating-summary
description: The count, mean (one decimal) and best of some ratings. With no ratings, mean and best are null.
entry: rating_summary
source: |
  def rating_summary(ratings: list[int]) -> dict:
      return {
          "count": len(ratings),
          "mean": round(sum(ratings) / len(ratings), 1),
          "best": max(ratings),
      }
reference: |
  def rating_summary(ratings: list[int]) -> dict:
      return {
          "count": len(ratings),
          "mean": round(sum(ratings) / len(ratings), 1) if ratings else None,
          "best": max(ratings, default=None),
      }
cases:
  - {input: {ratings: [5, 4, 4]}, expected: {count: 3, mean: 4.3, best: 5}}
  - {input: {ratings: [2]}, expected: {count: 1, mean: 2, best: 2}}
  - {input: {ratings: [1, 4]}, expected: {count: 2, mean: 2.5, best: 4}}
  - {input: {ratings: []}, expected: {count: 0, mean: null, best: null}}
hidden_cases:
  - {input: {ratings: [0, 0]}, expected: {count: 2, mean: 0, best: 0}}
  - {input: {ratings: [3, 5, 1, 5, 4, 4]}, expected: {count: 6, mean: 3.7, best: 5}}
  - {input: {ratings: [5]}, expected: {count: 1, mean: 5, best: 5}}
---
# Model-written. Fault: runs of spaces, line breaks and empty text.
name: word-count
description: The number of words in a text. Any white space separates words.
entry: word_count
source: |
  def word_count(text: str) -> int:
      words = text.split(" ")
      return len(words)
reference: |
  def word_count(text: str) -> int:
      words = text.split()
      return len(words)
cases:
  - {input: {text: "Buy oat milk"}, expected: 3}
  - {input: {text: "Done"}, expected: 1}
  - {input: {text: "Call the bank, then the dentist."}, expected: 6}
  - {input: {text: "It rained.  We stayed in."}, expected: 5}
hidden_cases:
  - {input: {text: ""}, expected: 0}
  - {input: {text: "one\ntwo\tthree"}, expected: 3}
  - {input: {text: "   padded    out   "}, expected: 2}
complaints:
  - {input: {text: "A well-known fact"}, note: "My editor disagrees."}
  - {input: {text: "A well-known fact"}, expected: 4}
---
# Model-written. Fault: numbers are compared as text.
name: latest-version
description: The newest of some release tags such as v1.4.2.
entry: latest_version
source: |
  def latest_version(tags: list[str]) -> str:
      return max(tags, key=lambda tag: tag.lstrip("v").split("."))
reference: |
  def latest_version(tags: list[str]) -> str:
      return max(tags, key=lambda tag: [int(part) for part in tag.lstrip("v").split(".")])
cases:
  - {input: {tags: [v1.2.0, v1.4.2, v1.3.9]}, expected: v1.4.2}
  - {input: {tags: [v2.0.0, v1.9.9]}, expected: v2.0.0}
  - {input: {tags: [v0.1.0]}, expected: v0.1.0}
  - {input: {tags: [v1.9.0, v1.10.0]}, expected: v1.10.0}
hidden_cases:
  - {input: {tags: [v1.10.0, v2.0.0]}, expected: v2.0.0}
  - {input: {tags: [v3.1.9, v3.1.12, v3.1.2]}, expected: v3.1.12}
  - {input: {tags: [v9.9.9, "10.0.0"]}, expected: "10.0.0"}
---
# Model-written. Fault: a value that holds the separator.
name: read-settings
description: Reads KEY=value lines into an object. Blank lines and lines that start with a hash are skipped.
entry: read_settings
source: |
  def read_settings(text: str) -> dict[str, str]:
      settings = {}
      for line in text.splitlines():
          line = line.strip()
          if not line or line.startswith("#"):
              continue
          key, value = line.split("=")
          settings[key.strip()] = value.strip()
      return settings
reference: |
  def read_settings(text: str) -> dict[str, str]:
      settings = {}
      for line in text.splitlines():
          line = line.strip()
          if not line or line.startswith("#"):
              continue
          key, value = line.split("=", 1)
          settings[key.strip()] = value.strip()
      return settings
cases:
  - {input: {text: "PORT=8080\nDEBUG = no"}, expected: {PORT: "8080", DEBUG: "no"}}
  - {input: {text: "# nothing yet\n\n"}, expected: {}}
  - {input: {text: "NAME="}, expected: {NAME: ""}}
  - {input: {text: "FEED=https://example.com/rss?lang=en"}, expected: {FEED: "https://example.com/rss?lang=en"}}
hidden_cases:
  - {input: {text: "SALT=YWJjZA==\r\nMODE=fast"}, expected: {SALT: "YWJjZA==", MODE: fast}}
  - {input: {text: "QUERY=a=1&b=2"}, expected: {QUERY: "a=1&b=2"}}
  - {input: {text: "  # A=1\nB=2"}, expected: {B: "2"}}
---
# Model-written. Fault: lstrip takes a set of characters, not a prefix.
name: site-name
description: The host of a link, in lower case and without a leading "www.".
entry: site_name
source: |
  from urllib.parse import urlsplit


  def site_name(link: str) -> str:
      host = urlsplit(link).hostname or ""
      return host.lstrip("www.")
reference: |
  from urllib.parse import urlsplit


  def site_name(link: str) -> str:
      host = urlsplit(link).hostname or ""
      return host.removeprefix("www.")
cases:
  - {input: {link: "https://www.example.com/a/b"}, expected: example.com}
  - {input: {link: "http://News.Example.org:8080/"}, expected: news.example.org}
  - {input: {link: "not a link"}, expected: ""}
  - {input: {link: "https://wiki.example.org/Main"}, expected: wiki.example.org}
hidden_cases:
  - {input: {link: "https://www.weather.example/today"}, expected: weather.example}
  - {input: {link: "https://awww.example/"}, expected: awww.example}
  - {input: {link: "https://www2.example.com"}, expected: www2.example.com}
complaints:
  - {input: {link: "https://shop.example.com/cart"}, note: "Wrong site."}
  - {input: {link: "https://shop.example.com/cart"}, expected: example.com}
