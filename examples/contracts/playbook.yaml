extends: commercial

topics:
  insurance: off
  renewal:
    severity: high
  payment_period:
    title: Time to pay
    search:
      - pay|payable|due + within + days
    question: Does this clause set the number of days in which a party must pay?
    burdens: Which party must pay?
    severity: medium
    why: We run payments once a month, so a short period makes us late.
    standard:
      position: Invoices are payable in 30 days or more.
      question: Is the period for payment 30 days or longer?
      wording: Invoices are payable within 30 days of receipt.
      how: replace

compliance:
  data_location:
    kind: requires
    title: Where data is kept
    when:
      - personal data
    search:
      - data + stored|hosted|kept|transfer* + in|within|outside
    question: Does this clause say in which countries data may be kept?
    severity: high
    why: We must know where our customers' data is.
    source: Information security policy, section 4
    wording: Personal data shall be kept only in [countries].
