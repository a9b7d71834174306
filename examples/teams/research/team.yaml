# stretto run examples/teams/research/team.yaml "Why is the Fernlamp returned more in winter?"
description: Answers a question about the Fernlamp from a folder of notes.

agents:
  lead:
    instructions: Give one task to the searcher, then one to the analyst. After two reports you are done.
    temperature: 0
    max_tokens: 200
  searcher:
    instructions: Search the notes once, then list every line that you found.
    description: Finds facts in the product notes.
    output: {type: array, items: {type: string}}
    tools: [library.py:search_notes]
    max_turns: 3
    temperature: 0
    max_tokens: 200
  analyst:
    instructions: Say in two sentences what the reported facts mean. Add no facts.
    description: Explains facts that the searcher has found.
    max_tokens: 150
  writer:
    instructions: Answer in at most three sentences, with the figures.
    max_tokens: 200

flow:
  supervisor: lead
  workers: [searcher, analyst]
  writer: writer
  max_turns: 4
  limit: 1
