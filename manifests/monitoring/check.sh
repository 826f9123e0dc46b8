#!/bin/sh
# Checks and tests the alert rules, and parses the dashboard's queries. Needs promtool.
set -eu
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

sed '1,/^spec:/d' ../chart/monitoring/alerts.yaml >"$work/rules.yaml"
{
  echo 'groups: [{name: dashboard, rules: ['
  sed -n 's/\[[$]__rate_interval\]/[5m]/g; s/.*"expr": \(".*"\), "[a-zA-Z]*": .*/{expr: \1, record: panel},/p' \
    ../chart/monitoring/dashboard.json
  echo ']}]'
} >"$work/dashboard.yaml"
cp alerts-test.yaml "$work"

promtool check rules --lint=none "$work/dashboard.yaml"
promtool check rules "$work/rules.yaml"
promtool test rules "$work/alerts-test.yaml"
