"""The team's prompts, a file each."""

from stretto.teams.prompt_files import prompts_in

prompt = prompts_in(__name__)
