# A tag such as v0.1.0 publishes binaries, a multi-platform image and the chart.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  binary:
    strategy:
      matrix:
        include:
        - {runner: ubuntu-24.04, platform: linux-amd64, flags: -C target-feature=+crt-static}
        - {runner: ubuntu-24.04-arm, platform: linux-arm64, flags: -C target-feature=+crt-static}
        - {runner: macos-15, platform: darwin-arm64, flags: ""}
    runs-on: ${{ matrix.runner }}
    steps:
    - uses: actions/checkout@v4
      with:
        persist-credentials: false
    - name: Build
      run: |
        rustup toolchain install 1.95 --profile minimal
        cargo +1.95 rustc --locked --release --bin podgate -- ${{ matrix.flags }}
    - name: Check that the tag is the version
      run: test "$(target/release/podgate --version)" = "podgate ${GITHUB_REF_NAME#v}"
    - name: Pack
      run: tar -czf "podgate-${{ matrix.platform }}.tar.gz" LICENSE -C target/release podgate
    - uses: actions/upload-artifact@v4
      with:
        name: ${{ matrix.platform }}
        path: podgate-*.tar.gz

  publish:
    needs: binary
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
    - uses: actions/checkout@v4
      with:
        persist-credentials: false
    - uses: actions/download-artifact@v4
      with:
        path: dist
        merge-multiple: true
    - name: Log in and name the artifacts
      run: |
        docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
        helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
        echo "REGISTRY=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_ENV"
        echo "VERSION=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
    - name: Push the image
      run: |
        image=$REGISTRY/podgate:$VERSION
        for arch in amd64 arm64; do
          mkdir "$arch"
          tar -xzf "dist/podgate-linux-$arch.tar.gz" -C "$arch" podgate
          docker build --platform "linux/$arch" --target prebuilt --file Dockerfile --tag "$image-$arch" "$arch"
          docker push "$image-$arch"
        done
        docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
    - name: Push the chart
      run: |
        sed -i -e "s|localhost/podgate|$REGISTRY/podgate|" -e '/No image is published/d' manifests/chart/values.yaml
        helm package manifests/chart --version "$VERSION" --app-version "$VERSION" --destination dist
        helm push "dist/podgate-$VERSION.tgz" "oci://$REGISTRY/charts"
    - name: Create the release
      working-directory: dist
      run: |
        ../amd64/podgate crds >podgate-crds.yaml
        sha256sum podgate-* >SHA256SUMS
        gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
