#!/bin/sh
# Stands in for GCC, and adds $ENGINE_FLAGS for the engine's files alone. Cargo builds those in a
# folder whose name changes, so their profiles get fixed names in $ENGINE_PROFILES, and know each
# function by its number.
for source; do :; done
case "$source" in
*/rquickjs-sys-*/out/*.c)
  # shellcheck disable=SC2086
  exec gcc "$@" -O3 --param=profile-func-internal-id=1 $ENGINE_FLAGS \
    -dumpdir "$ENGINE_PROFILES/" -dumpbase "$(basename "$source" .c)"
  ;;
esac
exec gcc "$@"
