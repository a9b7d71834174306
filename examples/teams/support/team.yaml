# stretto run examples/teams/support/team.yaml "My card was charged twice."
description: A help desk that asks a model where a message goes only when no rule can tell.

agents:
  billing:
    instructions: You answer for billing. Refunds take five working days. Use two sentences.
    description: Payments, charges and prices.
    max_tokens: 120
  technical:
    instructions: You answer for technical support. Give one thing to try, in two sentences.
    description: Crashes, errors and signing in.
    max_tokens: 120
  general:
    instructions: You answer for the front desk. Ask what the customer needs, in one sentence.
    max_tokens: 80

flow:
  route:
    billing: {keywords: [refund, invoice]}
    technical: {pattern: '\b(HTTP|error) 5\d\d\b', priority: 1}
  otherwise: general
  default: We could not answer just now. Please write again.
