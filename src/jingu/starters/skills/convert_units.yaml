example: value=5 source=miles target=km
cases:
  - {input: {value: 5, source: miles, target: km}, expected: 8.04672}
  - {input: {value: 98.6, source: °F, target: Celsius}, expected: 37}
  - {input: {value: -40, source: C, target: F}, expected: -40}
  - {input: {value: 3, source: 斤, target: 克}, expected: 1500}
  - {input: {value: 2, source: cups, target: fl oz}, expected: 16}
  - {input: {value: 1, source: hectare, target: m²}, expected: 10000}
  - {input: {value: 1, source: kg, target: m}, raises: ValueError}
  - {input: {value: 1, source: smoot, target: m}, raises: ValueError}
