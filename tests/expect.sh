# shellcheck shell=bash
# For the tests that are scripts.
failures=0

# expect STATUS PATTERN COMMAND...
expect() {
  local status=$1 pattern=$2 output
  shift 2
  output=$("$@" 2>&1)
  if [[ $? != "$status" || ! $output =~ $pattern ]]; then
    printf 'FAILED: %s\nexpected status %s and /%s/, got:\n%s\n' "$*" "$status" "$pattern" "$output"
    failures=$((failures + 1))
  fi
}
