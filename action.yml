name: Stretto review
description: Review a pull request with a team of agents, and post what they find.

inputs:
  pr:
    description: The pull request's address. If it is empty, `args` must say what to review.
    default: ${{ github.event.pull_request.html_url }}
  token:
    description: Reads the pull request, and posts the review.
    default: ${{ github.token }}
  model:
    description: The model, such as `openai:NAME`. Give its key in `env`. The default is embedded.
  base-url:
    description: The address of an OpenAI-compatible server.
  fail-on:
    description: Fail on a finding of this severity or worse. By default the verdict decides.
  prove:
    description: Run suspected bugs in a sandbox, `true` or `false`.
    default: "false"
  post:
    description: Post the review on the pull request, `true` or `false`.
    default: "true"
  baseline:
    description: An earlier report, whose findings decide nothing.
  analysis:
    description: SARIF files from other analysers, one on each line.
  lang:
    description: The report's language, `en` or `zh`.
  format:
    description: The format of the report in the log. The default makes annotations.
    default: github
  sarif:
    description: Write the report to this file as SARIF too.
  args:
    description: More arguments for `stretto review`. Quotes group words, and nothing is expanded.

outputs:
  complete:
    description: Whether everything was reviewed, `true` or `false`. Upload the SARIF only then.
    value: ${{ steps.review.outputs.complete == 'true' }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.11"
        update-environment: false

    - id: install
      name: Install Stretto
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      # Without -I, Python would import a `venv.py` or `pip.py` that the pull request adds.
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/stretto/venv"
        "$RUNNER_TEMP/stretto/venv/bin/python" -I -m pip install --quiet \
          --disable-pip-version-check --constraint "$GITHUB_ACTION_PATH/constraints.txt" \
          "$GITHUB_ACTION_PATH"

    - name: Install the sandbox
      if: inputs.prove == 'true' && runner.os == 'Linux'
      shell: bash
      run: |
        if ! command -v bwrap > /dev/null; then
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap
        fi
        # Ubuntu 24.04 gives namespaces only to programs with a profile. A machine that outlives
        # the job is left to its owner.
        if [ "$RUNNER_ENVIRONMENT" = github-hosted ] && ! bwrap --unshare-all --ro-bind / / true; then
          echo 'abi <abi/4.0>, profile stretto-bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' |
            sudo apparmor_parser --replace
        fi

    - id: model
      name: Restore the embedded model
      if: inputs.base-url == '' && (inputs.model == '' || startsWith(inputs.model, 'local'))
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/stretto/models
        key: stretto-model-1-${{ inputs.model || 'local' }}

    - id: review
      name: Review
      shell: bash
      # An input that was set into the script would be run as part of it.
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        INPUT_PR: ${{ inputs.pr }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_BASE_URL: ${{ inputs.base-url }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_PROVE: ${{ inputs.prove }}
        INPUT_POST: ${{ inputs.post }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_ANALYSIS: ${{ inputs.analysis }}
        INPUT_LANG: ${{ inputs.lang }}
        INPUT_FORMAT: ${{ inputs.format }}
        INPUT_SARIF: ${{ inputs.sarif }}
        INPUT_ARGS: ${{ inputs.args }}
        IS_READ_ONLY: >-
          ${{ github.event_name == 'pull_request' && inputs.token == github.token
          && github.event.pull_request.head.repo.full_name != github.repository }}
      run: |
        export PATH="$RUNNER_TEMP/stretto/venv/bin:$PATH"
        export STRETTO_CACHE="$RUNNER_TEMP/stretto/models"
        command=(stretto review)

        refuse() { echo "::error::$1"; exit 2; }
        option() { if [ -n "$2" ]; then command+=("$1=$2"); fi; }
        is_on() {
          case "$2" in
            true | True | TRUE) return 0 ;;
            false | False | FALSE | "") return 1 ;;
            *) refuse "The input $1 must be true or false." ;;
          esac
        }

        if [ -z "$INPUT_PR$INPUT_ARGS" ]; then
          refuse "This event has no pull request. Set the input pr, or args such as: --base main"
        fi
        option --pr "$INPUT_PR"
        option --model "$INPUT_MODEL"
        option --base-url "$INPUT_BASE_URL"
        option --fail-on "$INPUT_FAIL_ON"
        option --baseline "$INPUT_BASELINE"
        option --lang "$INPUT_LANG"
        option --format "$INPUT_FORMAT"
        option --sarif "$INPUT_SARIF"
        while read -r file; do option --analysis "${file%$'\r'}"; done <<< "$INPUT_ANALYSIS"
        if is_on prove "$INPUT_PROVE"; then command+=(--prove); fi
        if is_on post "$INPUT_POST" && [ -n "$INPUT_PR" ]; then
          if [ "$IS_READ_ONLY" = true ]; then
            echo "::notice::The review is not posted, because a fork's token can only read."
          else
            command+=(--post)
          fi
        fi

        # xargs reads quotes as a shell does, but expands and runs nothing.
        words=$(xargs printf '%s\n' <<< "$INPUT_ARGS") || refuse "The input args has an open quote."
        while IFS= read -r word; do
          if [ -n "$word" ]; then command+=("$word"); fi
        done <<< "$words"

        # The runner obeys a workflow command wherever it is printed, and reports quote the code.
        pause=
        if [ "$INPUT_FORMAT" != github ] || [[ "$INPUT_ARGS" == *--format* ]]; then
          pause=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
          echo "::stop-commands::$pause"
        fi
        status=0
        "${command[@]}" 2>&1 || status=$?
        if [ -n "$pause" ]; then printf '\n::%s::\n' "$pause"; fi
        if compgen -G "$STRETTO_CACHE/*.gguf" > /dev/null; then
          echo "has-model=true" >> "$GITHUB_OUTPUT"
        fi
        if [ "$status" -le 1 ]; then echo "complete=true" >> "$GITHUB_OUTPUT"; fi
        exit "$status"

    # A step of its own, since actions/cache saves nothing after a review that fails the job.
    - name: Save the embedded model
      if: >-
        always() && steps.review.outputs.has-model == 'true'
        && steps.model.outcome == 'success' && steps.model.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/stretto/models
        key: ${{ steps.model.outputs.cache-primary-key }}
