# Each unit's names, and its size in the first unit of its kind.
UNITS: dict[str, dict[str, float]] = {
    "length": {
        "m meter metre 米": 1,
        "km kilometer kilometre 公里 千米": 1000,
        "cm centimeter centimetre 厘米": 0.01,
        "mm millimeter millimetre 毫米": 0.001,
        "in inch inches 英寸": 0.0254,
        "ft foot feet 英尺": 0.3048,
        "yd yard": 0.9144,
        "mi mile 英里": 1609.344,
        "nmi nauticalmile 海里": 1852,
    },
    "mass": {
        "kg kilo kilogram 公斤 千克": 1,
        "g gram 克": 0.001,
        "mg milligram 毫克": 1e-6,
        "t tonne 吨": 1000,
        "oz ounce 盎司": 0.028349523125,
        "lb pound 磅": 0.45359237,
        "st stone": 6.35029318,
        "jin 斤": 0.5,
    },
    "volume": {
        "l liter litre 升": 1,
        "ml milliliter millilitre 毫升": 0.001,
        "m3 立方米": 1000,
        "tsp teaspoon": 0.00492892159375,
        "tbsp tablespoon": 0.01478676478125,
        "floz fluidounce": 0.0295735295625,
        "cup": 0.2365882365,
        "pt pint": 0.473176473,
        "qt quart": 0.946352946,
        "gal gallon": 3.785411784,
        "ukpint": 0.56826125,
        "ukgallon": 4.54609,
    },
    "area": {
        "m2 sqm 平方米": 1,
        "km2 sqkm 平方公里": 1e6,
        "ft2 sqft": 0.09290304,
        "ha hectare 公顷": 10_000,
        "acre 英亩": 4046.8564224,
        "mu 亩": 10_000 / 15,
    },
    "speed": {"m/s": 1, "km/h kph kmh": 1 / 3.6, "mph": 0.44704, "kn knot": 1852 / 3600},
    "time": {
        "s sec second 秒": 1,
        "min minute 分钟": 60,
        "h hr hour 小时": 3600,
        "d day 天": 86_400,
        "week 周": 604_800,
    },
    "energy": {"j joule": 1, "kj": 1000, "kcal 千卡": 4184, "kwh": 3.6e6},
    "temperature": {"k kelvin": 1, "c celsius 摄氏度": 1, "f fahrenheit 华氏度": 5 / 9},
}
ABSOLUTE_ZERO = {"c": -273.15, "f": -459.67}


def run(value: float, source: str, target: str) -> float:
    """Convert a length, mass, volume, area, speed, time, energy or temperature to another unit.

    Units go by symbol or name, in English or Chinese. Cups, pints and gallons are the US ones: write
    "uk pint" or "uk gallon" for the others. The answer has ten significant digits.
    """
    (kind, size, zero), (new_kind, new_size, new_zero) = unit(source), unit(target)
    if kind != new_kind:
        raise ValueError(f"{source} measures {kind}, and {target} measures {new_kind}.")
    if kind == "temperature" and value < zero:
        raise ValueError("That is below absolute zero.")
    result = (value - zero) * size / new_size + new_zero
    return float(f"{round(result, 9) if kind == 'temperature' else result:.10g}")


def unit(text: str) -> tuple[str, float, float]:
    """Its kind, its size, and what it reads when there is none of the quantity."""
    name = "".join(text.lower().split()).strip("°.")
    for old, new in (("²", "2"), ("³", "3"), ("℃", "c"), ("℉", "f")):
        name = name.replace(old, new)
    # A plural loses its s, but "ms" is not metres.
    for candidate in (name, name.removesuffix("s") if len(name) > 2 else name):
        for kind, units in UNITS.items():
            for names, size in units.items():
                if candidate in names.split():
                    return kind, size, ABSOLUTE_ZERO.get(names.split()[0], 0)
    raise ValueError(f"{text!r} is not a unit that this skill knows.")
