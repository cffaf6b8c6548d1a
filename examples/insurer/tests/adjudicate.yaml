description: An invoice is paid at its provider's rate, and a large one is reviewed
rules: adjudicate
input:
  records:
    - {provider_id: P1, served_on: "20270128", amount: 100.00, claim_status: OPEN}
    - {provider_id: P1, served_on: "20270128", amount: 900.01, claim_status: OPEN}
    - {provider_id: P1, served_on: "20270128", amount: 50.00, claim_status: VOID}
    - {provider_id: P9, served_on: "20270128", amount: 50.00, claim_status: OPEN}
lookups:
  provider:
    records:
      - {provider_id: P1, rate: 0.85}
expect:
  records:
    - {served_on: 2027-01-28, payable: 85.00, decision: PAY}
    - {payable: 765.01, decision: REVIEW}
  rejects:
    - {record: 4, field: known_provider}
  filtered: 1
