any_url: true
permissions: {state: true}
example: url=PAGE_URL only=price
cases:
  - input: {url: &url "https://example.com/kettle"}
    calls:
      - &page
        capability: http
        args: {url: *url}
        value:
          headers: {content-type: text/html; charset=utf-8}
          text: |
            <html><head><script>var nonce = 81723;</script></head>
            <body><h1>Kettle</h1><p>Price:
            <b>&euro;39</b></p><p>14 people are looking</p></body></html>
      - {capability: state, args: {op: get, key: *url}, value: null}
    expected: {first_look: true, changed: false, added: [], removed: []}
  - input: {url: *url}
    calls: [*page, {capability: state, args: {op: get, key: *url}, value: [Kettle, "Price: €45", 14 people are looking]}]
    expected: {first_look: false, changed: true, added: ["Price: €39"], removed: ["Price: €45"]}
  - input: {url: *url}
    calls: [*page, {capability: state, args: {op: get, key: *url}, value: ["Price: €39", Kettle, 14 people are looking]}]
    expected: {first_look: false, changed: false, added: [], removed: []}
  - input: {url: *url, only: price}
    calls: [*page, {capability: state, args: {op: get, key: "https://example.com/kettle price"}, value: ["Price: €39"]}]
    expected: {first_look: false, changed: false, added: [], removed: []}
