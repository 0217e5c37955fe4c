#!/bin/sh
# Lints the rules, plays their scenarios, and prints in Markdown what changed since a revision.
# Run it in the folder of rules.toml:  review.sh origin/main
# Only the Markdown goes to standard output. It needs no broker and no secret.
set -eu
base=${1:?usage: review.sh REVISION}

format=text
[ -z "${GITHUB_ACTIONS:-}" ] || format=github
protect lint --format "$format" --rules rules.toml >&2
protect test --rules rules.toml scenarios/*.toml >&2

commit=$(git merge-base "$base" HEAD)
old=
if git cat-file -e "$commit:./rules.toml" 2>/dev/null; then
    old=$(git show "$commit:./rules.toml")
fi
# 1 means that behaviour differs, which is for the reviewer to judge.
printf '%s\n' "$old" | protect diff --format markdown - rules.toml || [ $? -eq 1 ]
