any_url: true
permissions: {state: true}
example: url=SITE_URL
cases:
  - input: {url: example.com}
    calls:
      - &fine {capability: http, args: {url: &url "https://example.com"}, value: {text: Welcome}, seconds: 0.125}
      - &first {capability: state, args: {op: get, key: *url}, value: null}
    expected: {up: true, changed: false, status: 200, milliseconds: 125, problem: null}
  - input: {url: *url}
    calls: [{capability: http, args: {url: *url}, value: {status: 503}, seconds: 0.04}, *first]
    expected: {up: false, changed: true, status: 503, milliseconds: 40, problem: It answered HTTP 503.}
  - input: {url: *url}
    calls:
      - {capability: http, args: {url: *url}, error: {type: TimeoutError, message: No answer within 10 s.}}
      - &was_down {capability: state, args: {op: get, key: *url}, value: false}
    expected: {up: false, changed: false, status: null, milliseconds: null, problem: No answer within 10 s.}
  - input: {url: *url}
    calls: [*fine, *was_down]
    expected: {up: true, changed: true, status: 200, milliseconds: 125, problem: null}
  - input: {url: *url, contains: Sign in}
    calls: [*fine, {capability: state, args: {op: get, key: "https://example.com Sign in"}, value: true}]
    expected: {up: false, changed: true, status: 200, milliseconds: 125, problem: "The page does not contain 'Sign in'."}
