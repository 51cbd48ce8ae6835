example: >-
  'text=next friday'
cases:
  # A Tuesday evening in UTC, and already Wednesday in China.
  - {input: {text: tomorrow}, now: &now "2026-03-03T20:00:00Z", expected: "2026-03-04"}
  - {input: {text: 明天, timezone: Asia/Shanghai}, now: *now, expected: "2026-03-05"}
  - {input: {text: Monday}, now: *now, expected: "2026-03-09"}
  - {input: {text: next Fri}, now: *now, expected: "2026-03-13"}
  - {input: {text: 下周五}, now: *now, expected: "2026-03-13"}
  - {input: {text: 上个星期天}, now: *now, expected: "2026-03-01"}
  - {input: {text: two weeks ago}, now: *now, expected: "2026-02-17"}
  - {input: {text: 十五天后}, now: *now, expected: "2026-03-18"}
  - {input: {text: 下个月5号}, now: *now, expected: "2026-04-05"}
  - {input: {text: in a month}, now: "2026-01-31T09:00:00Z", expected: "2026-02-28"}
  - {input: {text: the 3rd of May}, now: *now, expected: "2026-05-03"}
  - {input: {text: "Friday, Sept. 4th, 2026"}, expected: "2026-09-04"}
  - {input: {text: 二〇二六年十月二十一日}, expected: "2026-10-21"}
  - {input: {text: 25/12/2026}, expected: "2026-12-25"}
  - {input: {text: 01/02/2026, order: mdy}, expected: "2026-01-02"}
  - {input: {text: 01/02/2026}, raises: ValueError}
  - {input: {text: 30 February 2026}, raises: ValueError}
  - {input: {text: soonish}, raises: ValueError}
