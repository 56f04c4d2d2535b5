#!/bin/sh
# conda-forge's clang before 16 does not find the C++ library and sysroot that are installed beside it.
prefix=${0%/*/*} triple=x86_64-conda-linux-gnu
for library in "$prefix/lib/gcc/$triple"/*/include/c++; do :; done
exec "$prefix/bin/${0##*-}" -Qunused-arguments --target=$triple --gcc-toolchain="$prefix" --sysroot="$prefix/$triple/sysroot" \
  -cxx-isystem "$library" -cxx-isystem "$library/$triple" -L"$prefix/lib" -Wl,-rpath,"$prefix/lib" "$@"
