# Says what an image has: its distro, package manager, toolkit and C++ compilers, one fact a line.
. /etc/os-release 2>/dev/null
echo "distro $ID$VERSION_ID"
command -v dnf >/dev/null && echo "manager dnf"
echo "path $PATH"
for nvcc in /usr/local/cuda/bin/nvcc "$(command -v nvcc)"; do
  [ -x "$nvcc" ] && echo "toolkit $(dirname "$(dirname "$nvcc")")" && break
done
for cxx in /usr/bin/g++-[0-9]* /usr/bin/g++ /usr/local/bin/g++ /opt/rh/gcc-toolset-*/root/usr/bin/g++; do
  [ -x "$cxx" ] && echo "compiler gcc-$("$cxx" -dumpversion | cut -d. -f1) $cxx"
done
for cxx in /usr/bin/clang++-[0-9]* /usr/bin/clang++ /usr/local/bin/clang++; do
  [ -x "$cxx" ] && echo "compiler clang-$("$cxx" -dumpversion | cut -d. -f1) $cxx"
done
if command -v dpkg-query >/dev/null; then
  dpkg-query --show --showformat='${db:Status-Status} ${Package} ${Version}\n' | sed -n 's/^installed/package/p'
else
  rpm --query --all --queryformat='package %{NAME} %{VERSION}-%{RELEASE}\n'
fi
[ -z "${LIBRARY_PATH-}" ] || echo "libraries $LIBRARY_PATH"
