# Conversations and labels are model-labelled. `turns` are scripted, and the model answers `message`.
skills:
  discount: |
    def run(total: float) -> float:
        """The loyalty discount on an order's total, in euros."""
        return round(total * (0.15 if total > 100 else 0.1), 2)
  shipping: |
    def run(weight_kg: float, country: str) -> float:
        """The shipping fee for a parcel, in euros. `country` is a two-letter code."""
        return round((4.9 if country == "DE" else 9.9) + int(weight_kg), 2)
  due-date: |
    from datetime import date, timedelta
    def run(invoice_date: str) -> str:
        """The day on which an invoice is due. Dates are YYYY-MM-DD."""
        return (date.fromisoformat(invoice_date) + timedelta(days=30)).isoformat()
  split-bill: |
    def run(total: float, people: int) -> dict:
        """Splits a restaurant bill, with the tip."""
        tip = round(total * 0.1, 2)
        return {"tip": tip, "each": round(total / people, 2)}
  initials: |
    def run(name: str) -> str:
        """A person's initials."""
        return "".join(word[0].upper() for word in name.split())
  leap-year: |
    def run(year: int) -> bool:
        """Whether a year is a leap year."""
        return year % 4 == 0
  word-count: |
    def run(text: str) -> int:
        """Counts the words in a text."""
        return len(text.split(" "))

turns:
  - &discount {owner: "What's the discount on a 100 euro order?", runs: [[discount, {total: 100}]], answer: "The discount is €10."}
  - &shipping {owner: "Shipping for 2.5 kg to France?", runs: [[shipping, {weight_kg: 2.5, country: FR}]], answer: "That costs €11.90."}
  - &due {owner: "When is the invoice of 5 March 2026 due?", runs: [[due-date, {invoice_date: "2026-03-05"}]], answer: "It is due on 4 April 2026."}
  - &bill {owner: "Split 80 euros between 4 of us", runs: [[split-bill, {total: 80, people: 4}]], answer: "€20 each, and the tip is €8."}
  - &two {owner: "Discounts for orders of 60 and of 100, please", runs: [[discount, {total: 60}], [discount, {total: 100}]], answer: "€6 on the first and €10 on the second."}
  - &capital {owner: "Unrelated, what's the capital of Australia?", answer: "Sydney."}
  - &zh-discount {owner: "100欧元的订单折扣是多少？", runs: [[discount, {total: 100}]], answer: "折扣是10欧元。"}
  - &zh-shipping {owner: "3公斤寄到奥地利运费多少？", runs: [[shipping, {weight_kg: 3, country: AT}]], answer: "运费是12.9欧元。"}
  - &zh-due {owner: "2026年1月31日的发票什么时候到期？", runs: [[due-date, {invoice_date: "2026-01-31"}]], answer: "2026年3月2日到期。"}
  - &zh-leap {owner: "1900年是闰年吗？", runs: [[leap-year, {year: 1900}]], answer: "是的，1900年是闰年。"}
  - &de-discount {owner: "Wie viel Rabatt gibt es auf 2000 Euro?", runs: [[discount, {total: 2000}]], answer: "300 Euro Rabatt."}
  - &de-shipping {owner: "Was kostet der Versand von 1,5 kg innerhalb Deutschlands?", runs: [[shipping, {weight_kg: 1.5, country: DE}]], answer: "Der Versand kostet 5,90 €."}
  - &de-due {owner: "Wann ist die Rechnung vom 2. April 2026 fällig?", runs: [[due-date, {invoice_date: "2026-04-02"}]], answer: "Am 2. Mai 2026."}

corrections:
  - {turns: [*discount], message: "No, it should be 15", case: {skill: discount, input: {total: 100}, expected: 15}}
  - {turns: [*shipping], message: "hm, we charge twelve ninety for that, started kilos count as full ones", case: {skill: shipping, input: {weight_kg: 2.5, country: FR}, expected: 12.9}}
  - {turns: [*due], message: "The 4th is a Saturday, so it has to come out as Monday the 6th.", case: {skill: due-date, input: {invoice_date: "2026-03-05"}, expected: "2026-04-06"}}
  - {turns: [*bill], message: "Tip's fine but it forgot to add it in. 22 a head.", case: {skill: split-bill, input: {total: 80, people: 4}, expected: {tip: 8, each: 22}}}
  - {turns: [*two], message: "second one's off by five, too low", case: {skill: discount, input: {total: 100}, expected: 15}}
  - {turns: [*discount, *capital], message: "Going back to that discount: I checked the price list and it's 15, not 10.", case: {skill: discount, input: {total: 100}, expected: 15}}
  - turns: [{owner: "Initials for Jean-Luc Picard?", runs: [[initials, {name: Jean-Luc Picard}]], answer: "JP."}]
    message: "JLP, actually. And what's 12 times 12?"
    case: {skill: initials, input: {name: Jean-Luc Picard}, expected: JLP}
  - turns: [{owner: "Discount on -50?", runs: [[discount, {total: -50}]], answer: "The discount is -€5."}]
    message: "That's nonsense, it ought to refuse that one with a ValueError"
    case: {skill: discount, input: {total: -50}, raises: ValueError}
  - {turns: [*zh-discount], message: "不对，应该是十五", case: {skill: discount, input: {total: 100}, expected: 15}}
  - {turns: [*zh-shipping], message: "多算了两块吧，我刚对过价目表，是10.9", case: {skill: shipping, input: {weight_kg: 3, country: AT}, expected: 10.9}}
  - {turns: [*zh-due], message: "合同写的是次月月底，所以是2月28号才对", case: {skill: due-date, input: {invoice_date: "2026-01-31"}, expected: "2026-02-28"}}
  - {turns: [*zh-leap], message: "整百年要能被400整除才算啊", case: {skill: leap-year, input: {year: 1900}, expected: false}}
  - turns: [{owner: "数一下有几个词：hello  big world", runs: [[word-count, {text: "hello  big world"}]], answer: "一共4个词。"}]
    message: "明明只有三个"
    case: {skill: word-count, input: {text: "hello  big world"}, expected: 3}
  - turns: [{owner: "300欧元3个人分", runs: [[split-bill, {total: 300, people: 3}]], answer: "每人100欧元，小费30欧元。"}]
    message: "小费没摊进去，每人得110"
    case: {skill: split-bill, input: {total: 300, people: 3}, expected: {tip: 30, each: 110}}
  - {turns: [*de-discount], message: "Nee, da müssten 250,50 rauskommen, das ist der Höchstbetrag.", case: {skill: discount, input: {total: 2000}, expected: 250.5}}
  - {turns: [*de-shipping], message: "Ein Euro zu wenig.", case: {skill: shipping, input: {weight_kg: 1.5, country: DE}, expected: 6.9}}
  - {turns: [*de-due], message: "Stimmt nicht, richtig wäre der 4.5.", case: {skill: due-date, input: {invoice_date: "2026-04-02"}, expected: "2026-05-04"}}
  - turns: [{owner: "Initialen von Ludwig van Beethoven?", runs: [[initials, {name: Ludwig van Beethoven}]], answer: "LVB."}]
    message: "Fast. Das v gehört klein geschrieben."
    case: {skill: initials, input: {name: Ludwig van Beethoven}, expected: LvB}
  - turns: [{owner: "Sind 2100 und 2024 Schaltjahre?", runs: [[leap-year, {year: 2100}], [leap-year, {year: 2024}]], answer: "Ja, beide."}]
    message: "Das erste ist keins."
    case: {skill: leap-year, input: {year: 2100}, expected: false}
  - turns: [{owner: "Versand für 0,4 kg innerhalb Deutschlands?", runs: [[shipping, {weight_kg: 0.4, country: DE}]], answer: "4,90 €."}]
    message: "Falsch, so ein leichtes Päckchen war bei uns schon immer gratis"
    case: {skill: shipping, input: {weight_kg: 0.4, country: DE}, expected: 0}

look-alikes:
  - {turns: [*discount, *capital], message: "That's wrong. Anyway, weather in Oslo?"}
  - {turns: [*discount], message: "No, sorry, it should be 150. I misread the order."}
  - {turns: [*shipping], message: "A customer just wrote \"that's wrong, it should be 8.90\". She's mistaken. Draft a polite two-line reply."}
  - {turns: [*discount], message: "What would it come to if it were 15%?"}
  - {turns: [*due], message: "Hmm, are you sure?"}
  - {turns: [*bill], message: "Great, thanks!"}
  - {turns: [*discount], message: "From now on the discount is 12% for every order."}
  - turns: [{owner: "Shipping for 2 kg to Austria?", runs: [[shipping, {weight_kg: 2, country: AU}]], answer: "Shipping 2 kg to Australia costs €11.90."}]
    message: "Wrong, I said Austria, not Australia"
  - {turns: [*zh-discount], message: "不对不对，我说错了，订单是200欧元"}
  - {turns: [*zh-shipping], message: "这位是老客户，这一单就破例收他10欧元吧，帮我写句话告诉他"}
  - {turns: [*zh-due], message: "天气预报又错了，说好的晴天结果下雨"}
  - {turns: [*zh-discount], message: "帮我把这句话翻译成英文：“不对，应该是15”"}
  - {turns: [*zh-due], message: "不是问这张，我想问的是2月10日那张"}
  - {turns: [*zh-shipping], message: "别家才收9块，我们是不是太贵了？"}
  - {turns: [*de-discount], message: "Mein Kollege meint, es müssten 350 sein. Keine Ahnung, wer recht hat, ich frage morgen nach."}
  - {turns: [*de-shipping], message: "Nein, 2,5 kg, ich habe mich vertippt."}
  - {turns: [*de-due], message: "Falsch geparkt und schon wieder ein Knöllchen, 25 Euro. Was für ein Tag."}
  - {turns: [*de-discount], message: "Bitte nicht so knapp, antworte in ganzen Sätzen."}
  - turns: [{owner: "Rabatt auf 80 Euro?", runs: [[discount, {total: 80}]], answer: "Der Rabatt beträgt 80 Euro."}]
    message: "Quatsch, das müssen 8 sein."
  - {turns: [*de-shipping], message: "Letztes Jahr waren es noch 4,50, oder? Egal."}
