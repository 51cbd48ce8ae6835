any_url: true
permissions: {state: true}
example: url=FEED_URL
cases:
  - input: {url: &url "https://example.com/feed"}
    calls:
      - &rss
        capability: http
        args: {url: *url}
        value:
          text: |
            <?xml version="1.0" encoding="UTF-8"?>
            <rss version="2.0"><channel><title>Allotment notes</title>
              <item><guid>post-2</guid><title>Leeks & frost</title><link>https://example.com/leeks</link>
                <pubDate>Tue, 03 Mar 2026 08:00:00 +0100</pubDate>
                <description><![CDATA[<p>They <b>survived</b>.</p><p>Mostly.</p>]]></description></item>
              <item><guid>post-1</guid><title>Seed&nbsp;order</title><link>/seeds</link></item>
            </channel></rss>
      - &nothing_seen {capability: state, args: {op: get, key: *url}, value: null}
    expected:
      feed: Allotment notes
      entries:
        - &leeks {title: Leeks & frost, link: "https://example.com/leeks", date: "2026-03-03", summary: They survived. Mostly.}
        - {title: Seed order, link: "https://example.com/seeds", date: null, summary: ""}
      more: 0
  - input: {url: *url}
    calls: [*rss, {capability: state, args: {op: get, key: *url}, value: ["38ba61681706"]}]
    expected: {feed: Allotment notes, entries: [*leeks], more: 0}
  - input: {url: *url, limit: 1}
    calls: [*rss, *nothing_seen]
    expected: {feed: Allotment notes, entries: [*leeks], more: 1}
  - input: {url: *url, only_new: false}
    calls:
      - capability: http
        args: {url: *url}
        value:
          text: |
            <feed xmlns="http://www.w3.org/2005/Atom"><title>发布记录</title>
              <entry><id>tag:example.com,2026:7</id><title>版本 1.2</title>
                <link rel="edit" href="/edit/7"/><link href="/releases/7"/>
                <updated>2026-02-28T23:30:00+08:00</updated>
                <summary type="html">修复了&lt;b&gt;两个&lt;/b&gt;问题</summary></entry>
            </feed>
    expected:
      feed: 发布记录
      entries: [{title: 版本 1.2, link: "https://example.com/releases/7", date: "2026-02-28", summary: 修复了两个问题}]
      more: 0
  - input: {url: "https://example.com/"}
    calls: [{capability: http, args: {url: "https://example.com/"}, value: {text: "<html><body>Hello</body></html>"}}]
    raises: ValueError
