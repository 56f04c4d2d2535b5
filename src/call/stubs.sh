# nvcc compiles the host stubs of one arch for all. This lists the kinds of stub that the archs asked for, without
# line marks and the numbers of temporaries.
for stub in "$call"/keep/*.stub.c; do
  [ -e "$stub" ] && sed '/^# /d; s/__T[0-9][0-9]*/__T/g' "$stub" | sha256sum
done | sort -u >"$call/out/stubs"
rm -rf "$call/keep"
