# Carries lines between the shims and `matrix`, which may be on another host. It writes `NAME new`, `NAME done` and
# `NAME gone`, and reads the name of a shim whose next step is in place. Its end ends whoever is reading calls/stop.
rm -rf calls && mkdir -p calls parts && cd calls && mkfifo asking stop || exit
exec 4<>asking 5<>stop
(
  exec 5<&-
  while read -r name word <&4; do
    # Opened for writing too at first, or this would wait for ever for a shim that has been killed.
    if [ "$word" = new ] && command exec 6<>"$name/alive" 7<"$name/alive" 6>&-; then
      echo "$name new"
      { cat <&7; echo "$name gone"; } &
      exec 7<&-
    else
      echo "$name $word"
    fi
  done
) </dev/null &
echo ready
while read -r name; do echo 1<>"$name/go"; done
kill $!
