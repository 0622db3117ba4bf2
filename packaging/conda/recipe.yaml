# For rattler-build. `scripts/package conda` builds it from inside an unpacked release tarball.
package:
  name: dlaunch
  version: ${{ env.get("DLAUNCH_VERSION") }}

source:
  path: ../..
  use_gitignore: false

build:
  number: 0
  script:
    # pkg-config knows hwloc only if libxml2's development files are there too.
    - ./configure --prefix="$PREFIX" --disable-dependency-tracking HWLOC_CFLAGS="-I$PREFIX/include" HWLOC_LIBS=-lhwloc
    # The man pages and the schema come ready-made, whatever dates the copy has given them.
    - touch docs/man/*.[135] config/job.schema.json
    - make -j"$CPU_COUNT" install
    # An update would overwrite the defaults that a site has written in etc/.
    - rm "$PREFIX/lib/libdlaunch.la" "$PREFIX/etc/dlaunch/defaults.yaml"

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ stdlib("c") }}
    - make
    - pkg-config
  host:
    - jansson
    - libhwloc
    - libiconv
    - yaml

tests:
  - script:
      - test "$(dlaunch --launcher local -n 1 -- printenv WORLD_SIZE)" = 1

about:
  summary: Runs MPI programs and distributed training from one job file
  license: MIT
  license_file: LICENSE
