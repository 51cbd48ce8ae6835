# Model-written and model-labelled. Each skill has a description and four messages that need it. The first
# and third message of each, and every other one under `none`, are for tuning; the rest are reported.
# A skill with no description is the starter of that name.
skills:
  weather: ["", "will it rain today?", "do I need a coat in Oslo tomorrow", "how hot is it in Madrid", "what's the forecast for the weekend?"]
  convert-currency: ["", "how much is 50 dollars in euros", "what's 2000 baht in Swiss francs?", "exchange rate for the yen", "100美元是多少人民币"]
  convert-time: ["", "what time is it in Tokyo when it's 9am in London", "3pm Berlin is what in New York?", "is my colleague in Sydney awake at 22:00 my time", "convert 14:00 UTC to Pacific time"]
  convert-units: ["", "5 miles in km", "how many cups are in two litres?", "what's 70 fahrenheit in celsius", "I'm 6 foot 2, what's that in metric"]
  split-bill: ["", "Ann paid 60 and Bob 20, who owes what?", "divide the dinner between the four of us", "settle up our trip expenses", "we shared a taxi and a hotel, make it even"]
  summarize: ["", "give me the gist of this article", "too long, can you boil this down?", "总结一下这篇文章", "summarise these meeting minutes in 50 words"]
  uptime-check: ["", "is example.com down?", "check whether my site is still responding", "does the shop's web address answer", "is the server reachable right now"]
  page-watch: ["", "has the pricing page changed?", "anything different on that page since yesterday", "tell me what was edited on the terms of service site", "watch this URL for updates"]
  feed-digest: ["", "any new posts on the blogs I follow?", "what's unread in my RSS", "show the latest entries from this feed", "catch me up on the headlines"]
  bank-summary: ["", "where did my money go last month? here's the CSV", "analyse my account statement", "total my income and outgoings", "who did I pay the most in March"]
  parse-date: ["", "what date is next Friday", "which day is three weeks from now", "下周五是几号", "turn '3rd March' into an ISO date"]
  translate: ["Translate a text into another language.", "how do you say 'thank you' in Korean", "put this paragraph into German", "把这段话翻译成英文", "what does 'Schadenfreude' mean in English"]
  track-parcel: ["Look up where a shipment is from its tracking number.", "where's my package?", "has the DHL order arrived yet", "我的快递到哪了", "track 1Z999AA1 for me"]
  stock-quote: ["Give the latest price of a stock by its ticker.", "how is Apple trading today", "what are Tesla shares worth?", "quote for NVDA", "did the Nasdaq close higher"]
  loan-payment: ["Work out the monthly payment and total interest of a loan.", "what would a 300k mortgage cost me per month", "if I borrow 10000 at 6% over 4 years, what are the instalments?", "interest on my car loan", "can I afford to finance a flat over 25 years"]
  find-recipe: ["Suggest a recipe from the ingredients at hand.", "what can I cook with eggs and spinach", "I've got leftover rice and chicken, ideas?", "how do I bake banana bread", "something quick for dinner tonight"]
  make-password: ["Generate a random password or passphrase.", "I need a strong password", "come up with a secure login secret for my router", "give me 20 random characters", "new passphrase please"]
  resize-image: ["Scale or crop an image to a given size.", "make this photo smaller", "shrink the picture to 800 pixels wide", "I need a thumbnail of this png", "crop my avatar square"]
  merge-pdf: ["Join several PDF files into one document.", "combine these two PDFs", "staple the scans together in a single file", "append the invoice to contract.pdf", "merge the chapters"]
  qr-code: ["Make a QR code for a link or a text.", "QR for my wifi", "something guests can scan with their phone to open the menu", "turn this link into a barcode", "生成一个QR码"]
  flight-status: ["Say whether a flight is on time, with its gate and arrival.", "is BA117 delayed?", "when does mum's plane land", "which gate for my flight to Rome", "has LH400 taken off"]
  train-times: ["List the next departures between two railway stations.", "when's the next train to Leeds", "last connection from Bern to Zurich tonight?", "rail timetable for Sunday", "what trains leave Paddington after six"]
  define-word: ["Give the dictionary definition and synonyms of a word.", "what does ubiquitous mean", "another word for happy", "define entropy", "meaning of 'laconic'?"]
  proofread: ["Correct the spelling and grammar of a text.", "fix the typos in this", "is this sentence written properly?", "check my cover letter for mistakes", "proofread my essay"]
  bmi: ["Compute body mass index from height and weight.", "am I overweight at 90kg and 175cm", "what's my BMI", "is 60 kilos healthy for my height", "am I too thin?"]
  smart-lights: ["Switch or dim the lamps in a room.", "turn off the bedroom lights", "it's too dark in the kitchen", "dim the lounge to 30%", "make it brighter in here"]
  play-music: ["Play a song, album or playlist on the speakers.", "put on some jazz", "I want to hear the Beatles", "放一首周杰伦的歌曲", "play my running playlist"]
  shopping-list: ["Add items to the grocery list, or read it out.", "we're out of milk", "add tomatoes to the list", "what do I need to buy", "what should I pick up at the supermarket"]
  release-notes: ["Write a changelog from the commits since the last git tag.", "draft the notes for v2.1", "what changed in the repo since we last shipped?", "generate the changelog", "write up this release for our users"]
  review-pull-request: ["Use when asked to review a pull request: read the diff, look for bugs and missing tests.", "can you look over PR 412", "review this diff", "is this patch safe to merge", "give feedback on my code change"]
  disk-usage: ["Report free disk space and the largest folders.", "why is my drive full", "how much storage is left?", "what's taking up all the space", "biggest directories on this machine"]
  backup-database: ["Dump a PostgreSQL database and upload it to object storage.", "back up the production db", "take a snapshot of postgres before the migration", "save a copy of the database to S3", "run pg_dump now"]
  dns-lookup: ["Resolve a domain name's DNS records.", "what IP does example.org point to", "show the MX records for our domain", "has the CNAME propagated", "which nameservers does it use"]
  format-json: ["Validate and pretty-print JSON.", "indent this json", "is this API payload well-formed?", "make this minified blob readable", "tidy up my JSON config"]
  public-holidays: ["List a country's public holidays for a year.", "is Monday a bank holiday", "when is Easter next year", "which days off does France have in May", "are offices closed on 3 October in Germany"]
  air-quality: ["查询城市的空气质量指数和PM2.5。", "北京今天空气怎么样", "上海雾霾严重吗", "PM2.5 in Chengdu", "空气质量适合跑步吗"]
  sports-scores: ["Give the latest results and fixtures of a football team.", "did Arsenal win last night", "what was the score in the Barcelona match", "when do Bayern play next", "Premier League results"]
  sunrise: ["Give the times of sunrise and sunset at a place.", "when does it get dark today", "what time is dawn in Lisbon", "sunset tonight?", "how many hours of daylight do we have"]
  directions: ["Plan a route between two addresses, with the travel time.", "how do I get to the airport", "how long is the drive to Bristol", "best route to the office", "navigate me home"]
  draft-invoice: ["Create an invoice for a client from hours worked and a rate.", "bill Acme for 12 hours", "I need to charge my customer for November", "make an invoice", "给客户开一张发票"]
none:
  - Say hello.
  - thanks, that's great
  - good morning!
  - how are you today?
  - tell me a joke
  - who wrote Pride and Prejudice?
  - explain how vaccines work
  - write a haiku about autumn
  - I had a long day
  - my sister is called Maya
  - what can you do?
  - no, that's wrong
  - why is the sky blue
  - what is the capital of Peru
  - I prefer short answers
  - help me name my kitten
  - 你好
  - 讲个笑话
  - what's 17 times 23
  - should I learn Rust or Go?
  - I feel nervous about the interview
  - who won the battle of Hastings
  - try again
  - never mind, cancel that
  - what did I ask you earlier?
  - recommend a good novel
  - how does a transistor work
  - write a birthday message for Tom
  - are you conscious?
  - give me advice on asking for a raise
  - 我今天有点累
  - 介绍一下唐朝的历史
  - let's talk about philosophy
  - how do I teach a child to share
  - that took a long time
  - what are the rules of chess
  - continue
  - I changed my mind
  - describe a black hole simply
  - see you tomorrow
