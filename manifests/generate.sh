#!/bin/sh
# Writes the plain manifests from the chart, into this folder or the one given. Needs helm.
set -eu
here=$(dirname "$0")
out=${1:-$here}

render() {
  file=$out/$1 frameworks=$2
  shift 2
  mkdir -p "$(dirname "$file")"
  echo '# Made from the chart by manifests/generate.sh. Do not edit.' >"$file"
  for template; do
    text=$(helm template podgate "$here/chart" --namespace=podgate-system \
      --set-json="frameworks=$frameworks" --show-only="templates/$template.yaml")
    printf '%s\n' "$text" | sed '/^# Source: /d; /^$/d' >>"$file"
  done
}

render base/podgate.yaml '[]' account deployment webhook
render jobs/roles.yaml '["batch/job"]' frameworks
render jobs/patches.yaml '["batch/job"]' deployment webhook
