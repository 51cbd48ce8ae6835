# Model-written. Fault: the API has renamed a field.
name: weather-line
description: The temperature and wind in a city now, as in "Oslo 4°C, wind 12 km/h".
entry: weather_line
permissions: {hosts: [weather.example]}
source: |
  def weather_line(city: str, ctx) -> str:
      now = ctx.http.get("https://weather.example/now", params={"city": city}).json()["current"]
      return f"{city} {round(now['temp_c'])}°C, wind {round(now['wind_kph'])} km/h"
reference: |
  def weather_line(city: str, ctx) -> str:
      now = ctx.http.get("https://weather.example/now", params={"city": city}).json()["current"]
      return f"{city} {round(now['temperature_c'])}°C, wind {round(now['wind_kph'])} km/h"
cases:
  - input: {city: Oslo}
    calls:
      - capability: http
        args: {url: "https://weather.example/now?city=Oslo"}
        value: {json: {current: {temperature_c: 4.2, feels_like_c: 0.8, wind_kph: 12.1}}}
    expected: "Oslo 4°C, wind 12 km/h"
  - input: {city: Lima}
    calls:
      - capability: http
        args: {url: "https://weather.example/now?city=Lima"}
        value: {json: {current: {temperature_c: 21.7, feels_like_c: 22.1, wind_kph: 6}}}
    expected: "Lima 22°C, wind 6 km/h"
  - input: {city: Cairo}
    calls:
      - capability: http
        args: {url: "https://weather.example/now?city=Cairo"}
        value: {json: {current: {temperature_c: 33, feels_like_c: 35.4, wind_kph: 18.8}}}
    expected: "Cairo 33°C, wind 19 km/h"
hidden_cases:
  - input: {city: Harbin}
    calls:
      - capability: http
        args: {url: "https://weather.example/now?city=Harbin"}
        value: {json: {current: {temperature_c: -18.6, feels_like_c: -27, wind_kph: 25.2}}}
    expected: "Harbin -19°C, wind 25 km/h"
  - input: {city: Perth}
    calls:
      - capability: http
        args: {url: "https://weather.example/now?city=Perth"}
        value: {json: {current: {temperature_c: 27.1, feels_like_c: 29.3, wind_kph: 0}}}
    expected: "Perth 27°C, wind 0 km/h"
---
# Model-written. Fault: the API has moved its answer into an envelope.
name: convert-currency
description: An amount in another currency at the latest rate, to two decimals.
entry: convert_currency
permissions: {hosts: [rates.example]}
source: |
  def convert_currency(amount: float, base: str, to: str, ctx) -> float:
      reply = ctx.http.get(f"https://rates.example/latest/{base}")
      reply.raise_for_status()
      return round(amount * reply.json()["rates"][to], 2)
reference: |
  def convert_currency(amount: float, base: str, to: str, ctx) -> float:
      reply = ctx.http.get(f"https://rates.example/latest/{base}")
      reply.raise_for_status()
      return round(amount * reply.json()["data"]["rates"][to], 2)
cases:
  - input: {amount: 100, base: USD, to: EUR}
    calls:
      - capability: http
        args: {url: "https://rates.example/latest/USD"}
        value: {json: {data: {base: USD, rates: {EUR: 0.92, CNY: 7.1}}}}
    expected: 92
  - input: {amount: 20, base: EUR, to: CNY}
    calls:
      - capability: http
        args: {url: "https://rates.example/latest/EUR"}
        value: {json: {data: {base: EUR, rates: {USD: 1.09, CNY: 7.75}}}}
    expected: 155
  - input: {amount: 5.5, base: GBP, to: USD}
    calls:
      - capability: http
        args: {url: "https://rates.example/latest/GBP"}
        value: {json: {data: {base: GBP, rates: {USD: 1.28}}}}
    expected: 7.04
hidden_cases:
  - input: {amount: 1000, base: JPY, to: USD}
    calls:
      - capability: http
        args: {url: "https://rates.example/latest/JPY"}
        value: {json: {data: {base: JPY, rates: {EUR: 0.0061, USD: 0.00667}}}}
    expected: 6.67
  - input: {amount: 0, base: USD, to: CNY}
    calls:
      - capability: http
        args: {url: "https://rates.example/latest/USD"}
        value: {json: {data: {base: USD, rates: {CNY: 7.1}}}}
    expected: 0
---
# Model-written. Fault: only the first page is read.
name: open-tickets
description: The number of open tickets in a project. The API gives them a page at a time.
entry: open_tickets
permissions: {hosts: [tracker.example]}
source: |
  def open_tickets(project: str, ctx) -> int:
      url = f"https://tracker.example/{project}/tickets"
      reply = ctx.http.get(url, params={"page": 1}).json()
      return sum(ticket["state"] == "open" for ticket in reply["tickets"])
reference: |
  def open_tickets(project: str, ctx) -> int:
      url = f"https://tracker.example/{project}/tickets"
      total, page = 0, 1
      while page:
          reply = ctx.http.get(url, params={"page": page}).json()
          total += sum(ticket["state"] == "open" for ticket in reply["tickets"])
          page = reply["next_page"]
      return total
cases:
  - input: {project: site}
    calls:
      - capability: http
        args: {url: "https://tracker.example/site/tickets?page=1"}
        value: {json: {tickets: [{state: open}, {state: closed}], next_page: null}}
    expected: 1
  - input: {project: docs}
    calls:
      - capability: http
        args: {url: "https://tracker.example/docs/tickets?page=1"}
        value: {json: {tickets: [], next_page: null}}
    expected: 0
  - input: {project: shop}
    calls:
      - capability: http
        args: {url: "https://tracker.example/shop/tickets?page=1"}
        value: {json: {tickets: [{state: open}, {state: open}], next_page: null}}
    expected: 2
  - input: {project: app}
    calls:
      - capability: http
        args: {url: "https://tracker.example/app/tickets?page=1"}
        value: {json: {tickets: [{state: open}, {state: closed}, {state: open}], next_page: 2}}
      - capability: http
        args: {url: "https://tracker.example/app/tickets?page=2"}
        value: {json: {tickets: [{state: open}], next_page: null}}
    expected: 3
hidden_cases:
  - input: {project: api}
    calls:
      - capability: http
        args: {url: "https://tracker.example/api/tickets?page=1"}
        value: {json: {tickets: [{state: closed}, {state: closed}, {state: closed}], next_page: 2}}
      - capability: http
        args: {url: "https://tracker.example/api/tickets?page=2"}
        value: {json: {tickets: [{state: open}, {state: closed}, {state: open}], next_page: 3}}
      - capability: http
        args: {url: "https://tracker.example/api/tickets?page=3"}
        value: {json: {tickets: [{state: open}, {state: open}], next_page: null}}
    expected: 4
  - input: {project: blog}
    calls:
      - capability: http
        args: {url: "https://tracker.example/blog/tickets?page=1"}
        value: {json: {tickets: [{state: closed}], next_page: null}}
    expected: 0
---
# Model-written. Fault: a field is null or absent until the parcel has a date.
name: parcel-status
description: A parcel's status, followed by ", due YYYY-MM-DD" when the carrier gives a date.
entry: parcel_status
permissions: {hosts: [carrier.example]}
source: |
  def parcel_status(number: str, ctx) -> str:
      parcel = ctx.http.get(f"https://carrier.example/parcels/{number}").json()
      status = parcel["status"].replace("_", " ")
      return f"{status}, due {parcel['eta'][:10]}"
reference: |
  def parcel_status(number: str, ctx) -> str:
      parcel = ctx.http.get(f"https://carrier.example/parcels/{number}").json()
      status = parcel["status"].replace("_", " ")
      if not parcel.get("eta"):
          return status
      return f"{status}, due {parcel['eta'][:10]}"
cases:
  - input: {number: A100}
    calls:
      - capability: http
        args: {url: "https://carrier.example/parcels/A100"}
        value: {json: {status: in_transit, eta: "2026-05-04T12:00:00Z"}}
    expected: "in transit, due 2026-05-04"
  - input: {number: A101}
    calls:
      - capability: http
        args: {url: "https://carrier.example/parcels/A101"}
        value: {json: {status: out_for_delivery, eta: "2026-05-02T09:30:00Z"}}
    expected: "out for delivery, due 2026-05-02"
  - input: {number: A102}
    calls:
      - capability: http
        args: {url: "https://carrier.example/parcels/A102"}
        value: {json: {status: delayed, eta: "2026-05-11"}}
    expected: "delayed, due 2026-05-11"
  - input: {number: A103}
    calls:
      - capability: http
        args: {url: "https://carrier.example/parcels/A103"}
        value: {json: {status: label_created, eta: null}}
    expected: label created
hidden_cases:
  - input: {number: B200}
    calls:
      - capability: http
        args: {url: "https://carrier.example/parcels/B200"}
        value: {json: {status: delivered}}
    expected: delivered
  - input: {number: B201}
    calls:
      - capability: http
        args: {url: "https://carrier.example/parcels/B201"}
        value: {json: {status: held_at_customs, eta: null}}
    expected: held at customs
  - input: {number: B202}
    calls:
      - capability: http
        args: {url: "https://carrier.example/parcels/B202"}
        value: {json: {status: label_created, eta: "2026-06-01T00:00:00Z"}}
    expected: "label created, due 2026-06-01"
---
# Model-written. Fault: the API now counts time in milliseconds.
name: sensor-last-seen
description: When a sensor last reported, in UTC, as "YYYY-MM-DD HH:MM".
entry: last_seen
permissions: {hosts: [home.example]}
source: |
  from datetime import datetime, timezone


  def last_seen(sensor: str, ctx) -> str:
      reading = ctx.http.get(f"https://home.example/sensors/{sensor}").json()
      seen = datetime.fromtimestamp(reading["last_seen"], timezone.utc)
      return seen.strftime("%Y-%m-%d %H:%M")
reference: |
  from datetime import datetime, timezone


  def last_seen(sensor: str, ctx) -> str:
      reading = ctx.http.get(f"https://home.example/sensors/{sensor}").json()
      seen = datetime.fromtimestamp(reading["last_seen"] / 1000, timezone.utc)
      return seen.strftime("%Y-%m-%d %H:%M")
cases:
  - input: {sensor: attic}
    calls:
      - capability: http
        args: {url: "https://home.example/sensors/attic"}
        value: {json: {id: attic, last_seen: 1767225600000}}
    expected: "2026-01-01 00:00"
  - input: {sensor: cellar}
    calls:
      - capability: http
        args: {url: "https://home.example/sensors/cellar"}
        value: {json: {id: cellar, last_seen: 1767271500000}}
    expected: "2026-01-01 12:45"
  - input: {sensor: porch}
    calls:
      - capability: http
        args: {url: "https://home.example/sensors/porch"}
        value: {json: {id: porch, last_seen: 1767312060500}}
    expected: "2026-01-02 00:01"
hidden_cases:
  - input: {sensor: garage}
    calls:
      - capability: http
        args: {url: "https://home.example/sensors/garage"}
        value: {json: {id: garage, last_seen: 1767225599999}}
    expected: "2025-12-31 23:59"
  - input: {sensor: shed}
    calls:
      - capability: http
        args: {url: "https://home.example/sensors/shed"}
        value: {json: {id: shed, last_seen: 1769904000000}}
    expected: "2026-02-01 00:00"
