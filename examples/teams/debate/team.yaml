# stretto run examples/teams/debate/team.yaml "Our releases slip by two weeks."
description: A proposal meets two critics for up to three rounds, and a judge decides.

agents:
  proposer:
    instructions: Propose a remedy in at most two sentences.
    max_tokens: 150
  engineer:
    instructions: You look for technical risks. Use one short sentence.
    max_tokens: 120
  accountant:
    instructions: You look for hidden costs. Use one short sentence.
    max_tokens: 120
  judge:
    instructions: State the final proposal and your reason, in one short sentence each.
    output:
      title: Verdict
      type: object
      properties:
        proposal: {type: string}
        why: {type: string}
        adopt: {type: boolean}
      required: [proposal, why, adopt]
    max_tokens: 200

flow:
  debate: proposer
  critics: [engineer, accountant]
  judge: judge
  max_rounds: 3
