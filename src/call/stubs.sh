# nvcc compiles the host stubs of one arch for all. This lists the kinds of stub that the archs asked for. It leaves out
# what cannot change the host compiler's verdict: line marks, the numbers of temporaries, the order in which kernels are
# registered, and the numbers in each one's launch bound, which CUB tunes for each arch.
for stub in "$call"/keep/*.stub.c; do
  [ -e "$stub" ] && sed '/^# /d; s/__T[0-9][0-9]*/__T/g' "$stub" | tr ';' '\n' |
    sed -e 's/^ *__cudaRegisterEntry(.*), _Z[A-Za-z0-9_]*,/&@/' -e ':a' -e 's/@\([^0-9]*\)[0-9][0-9]*/\1@/' -e 'ta' |
    LC_ALL=C sort | sha256sum
done | sort -u >"$call/out/stubs"
rm -rf "$call/keep"
