# The recordings are made up, in the shape of Frankfurter's replies.
permissions: {hosts: [api.frankfurter.dev]}
example: amount=100 source=EUR target=USD
cases:
  - input: {amount: 250, source: eur, target: usd}
    calls:
      - capability: http
        args: {url: "https://api.frankfurter.dev/v1/latest?base=EUR&symbols=USD"}
        value: {json: {amount: 1.0, base: EUR, date: "2026-03-03", rates: {USD: 1.0825}}}
    expected: {amount: 270.63, currency: USD, rate: 1.0825, date: "2026-03-03"}
  - input: {amount: 19.99, source: 人民币, target: 日元}
    calls:
      - capability: http
        args: {url: "https://api.frankfurter.dev/v1/latest?base=CNY&symbols=JPY"}
        value: {json: {amount: 1.0, base: CNY, date: "2026-03-03", rates: {JPY: 20.75}}}
    expected: {amount: 415, currency: JPY, rate: 20.75, date: "2026-03-03"}
  - input: {amount: 5, source: £, target: GBP}
    expected: {amount: 5, currency: GBP, rate: 1, date: null}
  - input: {amount: 1, source: XXX, target: EUR}
    calls:
      - capability: http
        args: {url: "https://api.frankfurter.dev/v1/latest?base=XXX&symbols=EUR"}
        value: {status: 404, json: {message: not found}}
    raises: ValueError
  - {input: {amount: 1, source: $, target: EUR}, raises: ValueError}
