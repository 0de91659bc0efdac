# `make conda` builds this with rattler-build. The GPU back end comes from the nvcc that make has found.

package:
  name: feregress
  version: ${{ env.get("FEREG_VERSION") }}

source:
  path: ../..

build:
  # The package calls the library through ctypes, so one build serves every Python.
  python:
    version_independent: true
    entry_points:
      - fereg-pyarrow = feregress._file_server:main
  script:
    env:
      NVCC: ${{ env.get("NVCC", default="") }}
      CUDA_ARCHS: ${{ env.get("CUDA_ARCHS", default="") }}
      LIBCSV: ${{ env.get("LIBCSV") }}
    content:
      # conda-forge has no libcsv, so the system's is linked in. glibc's iconv.h must come before conda's.
      - mkdir static && cp "$LIBCSV" /usr/include/csv.h static
      - export CPPFLAGS="-idirafter $PREFIX/include -idirafter static" LDFLAGS="$LDFLAGS -Lstatic"
      # An empty NVCC does not reach this script, and make would then look for one.
      - export NVCC="${NVCC:-}" CFLAGS=-O3 NVCCFLAGS="-ccbin $CXX" FOR_ALL_CARDS=1 BUILD=build
      - $PYTHON -m pip install --no-deps --no-build-isolation .
      - install -D -m644 /usr/share/doc/libcsv-dev/copyright "$PREFIX/share/doc/fereg/licenses/libcsv"

requirements:
  build:
    - gcc_${{ target_platform }} 13.*
    - gxx_${{ target_platform }} 13.*
    - sysroot_${{ target_platform }} 2.28.*
    - make
  host:
    - python
    - pip
    - hatchling
    - gsl
    - libutf8proc
    - jansson
    - zstd
    - bzip2
    - liblzma-devel
    - isa-l
    - readstat
    - libedit
  run:
    - python >=3.9
    - numpy
    - pandas >=1.5
    - pyarrow >=16
    - cairo
    - tzdata
    - isa-l
    - readstat
  ignore_run_exports:
    from_package:
      - python

tests:
  - script:
      - fereg "$PREFIX/share/fereg/cigar.csv" 'sales ~ ndi | state + year' --weights pop | grep -e -0.00526264
      - python -c "import feregress, sys; print(feregress.fit('sales ~ ndi | state', sys.argv[1]))" "$PREFIX/share/fereg/cigar.csv"

about:
  summary: Regression with high-dimensional fixed effects, on a GPU or on all cores
  license: GPL-3.0-or-later
  license_file: LICENSE
