"""The team's prompts, a file each."""

from stretto.teams.settings import Prompts

prompt = Prompts("stretto.teams.review")
