# Cases that need a model have criteria and no recording: a fixed answer would fail every better prompt.
permissions: {llm: true}
example: text=@article.txt words=50
cases:
  - {input: {text: "  Back at five. "}, expected: Back at five.}
  - {input: {text: " "}, raises: ValueError}
  - {input: {text: Some text., words: 0}, raises: ValueError}
  - input:
      words: 25
      text: >-
        The residents' meeting ran long, mostly because of the lift. After three breakdowns since January, the
        meeting voted 18 to 4 to replace it. The work costs 62,000 euros, starts on 9 June and takes five weeks.
        A proposal for a bicycle shed was put off until autumn, and someone has again left a sofa in the cellar.
    criteria: At most about 25 words, in English. Says that the lift will be replaced, and keeps the cost and the start date.
  - input:
      words: 40
      text: 因供水管道改造，本小区将于四月十二日上午八点至下午六点停水，涉及三号楼至七号楼。请各位住户提前储水，并关好家中水龙头。恢复供水初期可能出现短暂浑浊，放水几分钟即可。物业将在中心花园设置临时取水点。
    criteria: In Chinese, and much shorter than the text. Keeps the date, the hours and which buildings lose water.
