- id: stretto-review
  name: stretto review
  description: Review the staged changes with a team of agents.
  entry: stretto review --staged
  language: python
  # It reads the staged diff itself. Given names, it would review whole files, once for each batch.
  pass_filenames: false
  stages: [pre-commit, manual]
  minimum_pre_commit_version: "3.2.0"
