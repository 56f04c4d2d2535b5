# nvcc compiles the host stubs of one arch for all. This lists the kinds of stub that the archs asked for, without
# line marks and the numbers of temporaries. Archs can meet the same kernels in another order, which is no difference.
for stub in "$call"/keep/*.stub.c; do
  [ -e "$stub" ] && sed '/^# /d; s/__T[0-9][0-9]*/__T/g' "$stub" | tr ';' '\n' | LC_ALL=C sort | sha256sum
done | sort -u >"$call/out/stubs"
rm -rf "$call/keep"
