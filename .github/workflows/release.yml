name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  packages:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      matrix:
        include:
          - { name: debian, image: "debian:12" }
          - { name: ubuntu, image: "ubuntu:24.04" }
    container:
      image: ${{ matrix.image }}
      # The check mounts and enters a clean root.
      options: --privileged
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the program's version
        run: grep -F "project(tokenpace VERSION ${GITHUB_REF_NAME#v} " CMakeLists.txt
      - run: ./run package --check
      # Debian's wheel needs the older glibc, so it serves both.
      - if: matrix.name != 'debian'
        run: rm build/packages/*.whl
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: build/packages/
          if-no-files-found: error

  release:
    needs: packages
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum -- *.deb *.whl >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes -- *
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
