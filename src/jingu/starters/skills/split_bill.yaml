example: >-
  'people=["A","B","C"]' 'expenses=[{"paid_by":"A","amount":100}]'
cases:
  - input: {people: [A, B, C], expenses: [{paid_by: A, amount: 100}]}
    expected:
      total: 100
      shares: {A: 33.34, B: 33.33, C: 33.33}
      transfers: [{from: B, to: A, amount: 33.33}, {from: C, to: A, amount: 33.33}]
  - input:
      people: [A, B, C]
      expenses: [{paid_by: a, amount: 90, what: cabin}, {paid_by: B, amount: 20, shared_by: [B, C], what: wine}]
    expected:
      total: 110
      shares: {A: 30, B: 40, C: 40}
      transfers: [{from: C, to: A, amount: 40}, {from: B, to: A, amount: 20}]
  - input: {people: [A, B], expenses: [{paid_by: B, amount: 48.2}], tip_percent: 15}
    expected: {total: 55.43, shares: {A: 27.72, B: 27.71}, transfers: [{from: A, to: B, amount: 27.72}]}
  - input: {people: [A, B], expenses: [{paid_by: A, amount: 10.01}, {paid_by: B, amount: 10.01}]}
    expected: {total: 20.02, shares: {A: 10.01, B: 10.01}, transfers: []}
  - {input: {people: [A, B], expenses: [{paid_by: Z, amount: 5}]}, raises: ValueError}
