# Stands in for a compiler in a project's build. It tells of the call, then runs the steps that it is sent, the last of
# which exits. The program that reads this in has set $work, $tool and $real.
[ -n "${MATRIX_IN_COMPILER-}" ] && exec "$real" "$@"
call=$(mktemp -d "$work/calls/XXXXXXXX") && mkdir "$call/out" && mkfifo "$call/go" "$call/alive" || exit 125
printf '%s\0' "$tool" "$0" "$(pwd -P)" "$@" >"$call/out/arguments" && env -0 >"$call/out/environment" || exit 125
exec 8<>"$call/go" 9<>"$call/alive"
echo "${call##*/} new" >"$work/calls/asking"
while read -r _ <&8; do
  . "$call/step"
  echo "${call##*/} done" >"$work/calls/asking"
done
exit 125
