# The recordings are made up, in the shape of Open-Meteo's replies.
permissions: {hosts: [geocoding-api.open-meteo.com, api.open-meteo.com]}
example: place=Lisbon
cases:
  - input: {place: Portland, days: 2}
    calls:
      - &portlands
        capability: http
        args: {url: &places "https://geocoding-api.open-meteo.com/v1/search", params: {name: Portland, count: 20, language: en}}
        value:
          json:
            results:
              - {name: Portland, latitude: 45.52, longitude: -122.68, admin1: Oregon, country: United States, country_code: US}
              - {name: Portland, latitude: 43.66, longitude: -70.26, admin1: Maine, country: United States, country_code: US}
      - capability: http
        args:
          url: &forecast "https://api.open-meteo.com/v1/forecast"
          params: &query
            latitude: 45.52
            longitude: -122.68
            current: temperature_2m,weather_code,wind_speed_10m
            daily: weather_code,temperature_2m_min,temperature_2m_max,precipitation_probability_max
            timezone: auto
            forecast_days: 2
        value:
          json:
            current: {temperature_2m: 9.4, weather_code: 61, wind_speed_10m: 12.2}
            daily:
              time: ["2026-03-03", "2026-03-04"]
              weather_code: [63, 2]
              temperature_2m_min: [5.1, 3.8]
              temperature_2m_max: [11.0, 12.6]
              precipitation_probability_max: [90, 15]
    expected:
      place: Portland, Oregon, United States
      now: {sky: light rain, temperature: 9.4, wind: 12.2}
      days:
        - {date: "2026-03-03", sky: rain, low: 5.1, high: 11.0, rain_chance: 90}
        - {date: "2026-03-04", sky: partly cloudy, low: 3.8, high: 12.6, rain_chance: 15}
  - input: {place: "Portland, maine", days: 1, units: imperial}
    calls:
      - *portlands
      - capability: http
        args:
          url: *forecast
          params: {<<: *query, latitude: 43.66, longitude: -70.26, forecast_days: 1, temperature_unit: fahrenheit, wind_speed_unit: mph}
        value:
          json:
            current: {temperature_2m: 28.0, weather_code: 73, wind_speed_10m: 9.0}
            daily: {time: ["2026-03-03"], weather_code: [75], temperature_2m_min: [21.2], temperature_2m_max: [30.9], precipitation_probability_max: [100]}
    expected:
      place: Portland, Maine, United States
      now: {sky: snow, temperature: 28.0, wind: 9.0}
      days: [{date: "2026-03-03", sky: snow, low: 21.2, high: 30.9, rain_chance: 100}]
  - input: {place: 上海, days: 1}
    calls:
      - capability: http
        args: {url: *places, params: {name: 上海, count: 20, language: zh}}
        value: {json: {results: [{name: 上海, latitude: 31.22, longitude: 121.46, admin1: 上海, country: 中国, country_code: CN}]}}
      - capability: http
        args: {url: *forecast, params: {<<: *query, latitude: 31.22, longitude: 121.46, forecast_days: 1}}
        value:
          json:
            current: {temperature_2m: 14.5, weather_code: 0, wind_speed_10m: 6.1}
            daily: {time: ["2026-03-04"], weather_code: [3], temperature_2m_min: [8.0], temperature_2m_max: [16.2], precipitation_probability_max: [null]}
    expected:
      place: 上海, 中国
      now: {sky: clear, temperature: 14.5, wind: 6.1}
      days: [{date: "2026-03-04", sky: overcast, low: 8.0, high: 16.2, rain_chance: null}]
  - input: {place: Xyzzyville}
    calls:
      - capability: http
        args: {url: *places, params: {name: Xyzzyville, count: 20, language: en}}
        value: {json: {generationtime_ms: 0.4}}
    raises: ValueError
  - {input: {place: Lisbon, days: 30}, raises: ValueError}
