# On a tag such as v1.2.3, builds the packages, tries them, and attaches them to a draft of the release.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  packages:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
      - name: Check that the tag names this version
        run: grep -qxF "#define FEREG_VERSION \"${GITHUB_REF_NAME#v}\"" lib/fereg.h
      - name: Build
        run: |
          packaging/install-dependencies test
          make wheel archive dist PACKAGES=build/packages
      - name: Test the wheel and the archive
        run: |
          python3 -m venv build/user
          build/user/bin/pip install build/packages/*.whl polars duckdb pytest
          FEREG=build/user/bin/fereg build/user/bin/pytest bindings/python/tests
          mkdir build/unpacked
          tar --extract --file build/packages/*-linux-*.tar.gz --directory build/unpacked --strip-components 1
          build/unpacked/bin/fereg data/cigar.csv 'sales ~ ndi | state + year' --weights pop | grep -e -0.00526264
      - name: Attach
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          (cd build/packages && sha256sum -- *.whl *.tar.gz > SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." build/packages/*
