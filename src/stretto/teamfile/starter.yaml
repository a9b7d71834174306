# yaml-language-server: $schema=team.schema.json
description: Hears both sides of an idea, then decides.

# The embedded model. Or provider:name, or {name: my-model, base_url: "http://localhost:8000/v1"}
model: local
budget: {calls: 20}

agents:
  fan:
    instructions: Give the best reason for the idea, in one sentence.
    max_tokens: 100
  critic:
    instructions: Give the biggest risk of the idea, in one sentence.
    max_tokens: 100
  judge:
    instructions: Weigh both sides and decide. Give your reason in one sentence.
    prompt: |
      The idea: {{ idea }}
      For: {{ fan }}
      Against: {{ critic }}
    output:
      type: object
      properties:
        why: {type: string}
        go: {type: boolean}
      required: [why, go]
    max_tokens: 150

flow:
  dag:
    fan: {}
    critic: {optional: true}
    judge:
      needs: {idea: input, fan: fan, critic: critic}
