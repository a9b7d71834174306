"""Sums up a text of any length. Give it a file as @report.txt."""

import stretto
from stretto import Agent, map_reduce

note = Agent("note", "Note the main points of this part in three sentences.", max_tokens=250)
merge = Agent("merge", "Merge these notes into three sentences, in order.", max_tokens=250)

flow = map_reduce(note, merge)

if __name__ == "__main__":
    result = stretto.run(flow, "Sales rose in spring.\n\nA flood shut the depot in June.")
    print(result.status, *result.problems, sep="\n")
    print(result.output)
