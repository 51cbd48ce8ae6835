from typing import Any, Literal

PLACES = "https://geocoding-api.open-meteo.com/v1/search"
FORECAST = "https://api.open-meteo.com/v1/forecast"
# By WMO weather code.
SKIES = {
    (0,): "clear",
    (1,): "mostly clear",
    (2,): "partly cloudy",
    (3,): "overcast",
    (45, 48): "fog",
    (51, 53, 55): "drizzle",
    (56, 57, 66, 67): "freezing rain",
    (61,): "light rain",
    (63,): "rain",
    (65,): "heavy rain",
    (71, 73, 75, 77): "snow",
    (80, 81, 82): "showers",
    (85, 86): "snow showers",
    (95, 96, 99): "thunderstorm",
}


def run(
    ctx: Any, place: str, days: int = 3, units: Literal["metric", "imperial"] = "metric"
) -> dict[str, Any]:
    """Give the weather now and the forecast for a town, from Open-Meteo.

    Add a region or country after a comma to choose among namesakes: "Portland, Maine". Metric is °C and
    km/h, imperial is °F and mph, and `rain_chance` is in percent. Dates are the town's own.
    """
    if not 1 <= days <= 16:
        raise ValueError("days must be from 1 to 16.")
    town = find(ctx, place)
    query = {
        "latitude": town["latitude"],
        "longitude": town["longitude"],
        "current": "temperature_2m,weather_code,wind_speed_10m",
        "daily": "weather_code,temperature_2m_min,temperature_2m_max,precipitation_probability_max",
        "timezone": "auto",
        "forecast_days": days,
    }
    if units == "imperial":
        query.update(temperature_unit="fahrenheit", wind_speed_unit="mph")
    forecast = ctx.http.get(FORECAST, params=query).raise_for_status().json()
    now, daily = forecast["current"], forecast["daily"]
    return {
        "place": ", ".join(
            dict.fromkeys(town[key] for key in ("name", "admin1", "country") if town.get(key))
        ),
        "now": {
            "sky": sky(now["weather_code"]),
            "temperature": now["temperature_2m"],
            "wind": now["wind_speed_10m"],
        },
        "days": [
            {
                "date": day,
                "sky": sky(daily["weather_code"][index]),
                "low": daily["temperature_2m_min"][index],
                "high": daily["temperature_2m_max"][index],
                "rain_chance": daily["precipitation_probability_max"][index],
            }
            for index, day in enumerate(daily["time"])
        ],
    }


def find(ctx: Any, place: str) -> dict[str, Any]:
    name, *regions = (part.strip() for part in place.replace("，", ",").split(","))
    if not name:
        raise ValueError("Name a town.")
    language = "zh" if any("一" <= letter <= "鿿" for letter in name) else "en"
    reply = ctx.http.get(PLACES, params={"name": name, "count": 20, "language": language})
    towns: list[dict[str, Any]] = reply.raise_for_status().json().get("results", [])
    for town in towns:
        known = [town.get(key, "").casefold() for key in ("admin1", "admin2", "country", "country_code")]
        if all(region.casefold() in known for region in regions if region):
            return town
    raise ValueError(f"No town matches {place!r}. Write its region or country in full, or leave that out.")


def sky(code: int | None) -> str:
    return next((words for codes, words in SKIES.items() if code in codes), "unknown")
