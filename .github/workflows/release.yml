name: Release

# A tag such as v0.2.0 makes a draft release. A run by hand only builds.
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.100.1"

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-latest, target: aarch64-apple-darwin }
          - { runner: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal

      # One wheel serves every Python from 3.11 on. On Linux it is built in a container, which owns its build folder.
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          rust-toolchain: ${{ env.RUSTUP_TOOLCHAIN }}
          manylinux: "2_28"
          args: --release --locked --out wheels --target-dir target-wheel
      - name: Try the wheel
        run: |
          python -m pip install wheels/*.whl
          python -c "import numpy, rbm; print(rbm.RBM(n_iter=5).fit(numpy.eye(20)).sample(2))"

      - name: Build and try the command
        run: |
          cargo install --locked --path crates/rbm-cli --root package
          package/bin/rbm train datasets/penguins/penguins.csv --label species --epochs 20 -o model.safetensors
          package/bin/rbm predict model.safetensors datasets/penguins/penguins.csv -o predictions.csv
          package/bin/rbm sample model.safetensors -n 2
      - name: Pack the command
        run: |
          cp README.md LICENSE-APACHE LICENSE-MIT package/bin
          mv package/bin "rbm-${{ matrix.target }}"
          tar -czf "rbm-${{ matrix.target }}.tar.gz" "rbm-${{ matrix.target }}"

      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: |
            wheels/*.whl
            rbm-*.tar.gz
          if-no-files-found: error

  source:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          rust-toolchain: ${{ env.RUSTUP_TOOLCHAIN }}
          args: --out wheels
      - uses: actions/upload-artifact@v7
        with:
          name: source
          path: wheels/*.tar.gz
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: [build, source]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          path: files
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          find files -type f -exec gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag \
            --notes "CHANGELOG.md lists what is new, and each step of upgrading." {} +
