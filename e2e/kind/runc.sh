#!/bin/sh
# Older Dockers give a privileged container every capability, and fail where the host withholds
# CAP_SYS_RESOURCE. The node does not need it, so runc is not asked for it.
option=
for argument in "$@"; do
  if [ "$option" = --bundle ]; then
    specification=$argument/config.json
  elif [ "$option" = --process ]; then
    specification=$argument
  fi
  option=$argument
done
if [ -n "${specification-}" ]; then
  sed --in-place 's/,"CAP_SYS_RESOURCE"//g' "$specification"
fi
exec runc "$@"
