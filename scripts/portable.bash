# Builds dlaunch so that it needs nothing of a host but glibc.
#
# libyaml, Jansson and hwloc are linked statically. So no variable is needed to find them, none can
# replace them, and the user's program never meets them.

GLIBC=2.28
library_sources=$DLAUNCH_TEST_CACHE/library-sources

# write_compiler MACHINE FILE: Debian's gcc, made to see the old glibc in place of Debian's.
# --sysroot alone would leave the cross compiler's own glibc first in its paths.
write_compiler() {
  local gcc=$1-linux-gnu-gcc sysroot=$DLAUNCH_TEST_CACHE/glibc-$GLIBC/$1-conda-linux-gnu/sysroot
  if ! command -v "$gcc" >/dev/null; then
    say "a portable build needs $gcc from Debian"
    return 1
  fi
  local command=("$gcc" "--sysroot=$sysroot" -nostdinc -isystem "$("$gcc" -print-file-name=include)"
    -isystem "$sysroot/usr/include" "-B$sysroot/usr/lib64" "-L$sysroot/usr/lib64" "-L$sysroot/lib64"
    -fstack-protector-strong -ffunction-sections -fdata-sections "-Wl,--gc-sections,-z,relro,-z,now")
  printf '#!/bin/sh\nexec %s "$@"\n' "${command[*]@Q}" >"$2"
  chmod +x "$2"
}

# configure_for MACHINE SOURCE TREE [OPTION...]: pkg-config must not offer this machine's libraries.
configure_for() {
  local machine=$1 source=$2 tree=$3
  shift 3
  mkdir -p "$tree"
  write_compiler "$machine" "$tree/cc"
  quietly env --chdir="$tree" PKG_CONFIG_LIBDIR=/nonexistent PKG_CONFIG_PATH= "$source/configure" \
    --build="$HOSTTYPE-unknown-linux" --host="$machine-linux-gnu" --disable-dependency-tracking \
    CC="$tree/cc" CFLAGS=-O2 CPPFLAGS=-D_FORTIFY_SOURCE=2 LDFLAGS= "$@"
}

# build_library MACHINE FOLDER NAME SUBFOLDER LICENCE [OPTION...]
build_library() {
  local machine=$1 folder=$2 name=$3 subfolder=$4 licence=$5 tree=$2/tree source
  shift 5
  source=$(echo "$library_sources/$name"-*)
  configure_for "$machine" "$source" "$tree" --prefix="$folder" --disable-shared --enable-static "$@"
  quietly make -s -C "$tree/$subfolder" -j"$CORES" install
  if [[ -f $source/include/Makefile.am ]]; then quietly make -s -C "$tree/include" install; fi
  install -D -m 644 "$source/$licence" "$folder/licenses/${source##*/}.txt"
  rm -r "$tree"
}

# build_libraries MACHINE FOLDER. hwloc reads CPUs, memory and PCI devices from /sys without any of
# the libraries that are left out here.
build_libraries() {
  build_library "$@" libyaml src License
  build_library "$@" jansson src LICENSE
  build_library "$@" hwloc hwloc COPYING --runstatedir=/var/run --disable-plugins \
    --disable-{cairo,libxml2,libudev,pci,opencl,cuda,nvml,rsmi,levelzero,gl}
}

# build_portable MACHINE SOURCE TREE FOLDER: builds a release's source in TREE, and installs it as FOLDER.
build_portable() {
  local machine=$1 source=$2 tree=$3 folder=$4 libraries
  # A change to this file builds the libraries again.
  libraries=$DLAUNCH_TEST_CACHE/libraries-$machine-$(cksum <"${BASH_SOURCE[0]}" | cut -d' ' -f1)
  fill_once "$libraries" build_libraries "$machine"

  configure_for "$machine" "$source" "$tree" --prefix=/dlaunch \
    {YAML,JANSSON,HWLOC}_CFLAGS="-I$libraries/include" YAML_LIBS="$libraries/lib/libyaml.a" \
    JANSSON_LIBS="$libraries/lib/libjansson.a" HWLOC_LIBS="$libraries/lib/libhwloc.a"
  quietly make -s -C "$tree" -j"$CORES" install-strip DESTDIR="$folder.stage"
  mv "$folder.stage/dlaunch" "$folder"

  rm "$folder"/lib/*.la
  # The loader does not search this folder, so a program must remember where libdlaunch is.
  # shellcheck disable=SC2016
  sed -i '/^Libs:/s/$/ -Wl,-rpath,${libdir}/' "$folder/lib/pkgconfig/dlaunch.pc"
  install -D -m 644 "$source/packaging/modulefile" "$folder/share/modulefiles/dlaunch/${source##*-}"
  install -D -m 644 "$source/LICENSE" "$folder/share/licenses/dlaunch/dlaunch.txt"
  cp "$libraries"/licenses/* "$folder/share/licenses/dlaunch"
}
