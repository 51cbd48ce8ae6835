example: >-
  when=3pm source=London 'targets=["New York","Beijing"]'
cases:
  - input: {when: "2026-01-15 18:00", source: London, targets: [new york, 北京]}
    expected:
      - {place: new york, time: "2026-01-15T13:00-05:00", day: Thursday}
      - {place: 北京, time: "2026-01-16T02:00+08:00", day: Friday}
  # America has changed its clocks by this date, and Europe has not.
  - input: {when: "2026-03-16 9am", source: San Francisco, targets: [Europe/Berlin]}
    expected: [{place: Europe/Berlin, time: "2026-03-16T17:00+01:00", day: Monday}]
  - input: {when: "12am", source: Tokyo, targets: [UTC]}
    now: "2026-03-03T20:00:00Z"
    expected: [{place: UTC, time: "2026-03-03T15:00+00:00", day: Tuesday}]
  - input: {when: now, source: UTC, targets: ["UTC+5:45"]}
    now: "2026-03-03T20:00:00Z"
    expected: [{place: "UTC+5:45", time: "2026-03-04T01:45+05:45", day: Wednesday}]
  - {input: {when: "2026-03-29 02:30", source: Paris, targets: [UTC]}, raises: ValueError}
  - {input: {when: "10:00", source: Atlantis, targets: [UTC]}, raises: ValueError}
