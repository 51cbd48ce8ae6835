private: true
example: statement=@statement.csv
cases:
  - input:
      statement: |
        Date,Description,Amount,Balance
        2026-03-01,Salary,"2,400.00","2,900.00"
        2026-03-02,Rent,-950.00,"1,950.00"
        2026-03-04,CORNER SHOP #88121,-12.40,"1,937.60"
        2026-03-09,CORNER SHOP #88907,($7.10),"1,930.50"
    expected:
      transactions: 4
      skipped: 0
      money_in: 2400
      money_out: 969.5
      net: 1430.5
      top_payees: [{payee: Rent, amount: 950}, {payee: CORNER SHOP, amount: 19.5}]
  - input:
      top: 1
      statement: |
        Kontoauszug März

        Buchungstag;Verwendungszweck;Betrag (EUR)
        02.03.2026;Miete;-1.100,00
        05.03.2026;Bäckerei;-4,8
        06.03.2026;Erstattung;1.250
        Summe;;145,20
    expected: {transactions: 3, skipped: 1, money_in: 1250, money_out: 1104.8, net: 145.2, top_payees: [{payee: Miete, amount: 1100}]}
  - input:
      statement: |
        Date,Details,Paid out,Paid in
        3 Mar 2026,Water,£31.20,
        4 Mar 2026,Refund,,£.50
    expected: {transactions: 2, skipped: 0, money_in: 0.5, money_out: 31.2, net: -30.7, top_payees: [{payee: Water, amount: 31.2}]}
  - input:
      statement: |
        交易时间,交易对方,收/支,金额(元)
        2026-03-01 08:10:00,早餐店,支出,¥12.50
        2026-03-01 19:00:00,退款,收入,¥30.00
        2026-03-02 09:00:00,零钱提现,/,¥500.00
    expected: {transactions: 3, skipped: 0, money_in: 30, money_out: 12.5, net: 17.5, top_payees: [{payee: 早餐店, amount: 12.5}]}
  - {input: {statement: "Date,Amount\n2026-03-01,1.234\n"}, raises: ValueError}
  - {input: {statement: "Date,Amount\n2026-03-01,pending\n"}, raises: "ValueError: Line 2"}
  - {input: {statement: "Dear customer"}, raises: ValueError}
