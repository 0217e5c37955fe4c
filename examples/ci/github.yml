# Save as .github/workflows/rules.yml in the repository of rules.toml, with review.sh at its top.
name: rules
on: pull_request
permissions:
  contents: read
jobs:
  review:
    runs-on: self-hosted   # any runner that has protect in its PATH
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: sh review.sh "origin/$GITHUB_BASE_REF" >> "$GITHUB_STEP_SUMMARY"
