#!/usr/bin/env bash
# Builds the Go engine against the library in the build directory, and runs it.
# usage: run.sh BUILD_DIRECTORY KILLS
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
libraries=$(cd "$1/.libs" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Go's cache does not notice a change to a C header, so each run has its own.
export GOCACHE=$scratch/cache GOPATH=$scratch/path GOFLAGS=-buildvcs=false CGO_ENABLED=1
export CGO_CFLAGS="'-I$here/../../../include'" CGO_LDFLAGS="'-L$libraries' -lslru"
(cd "$here" && go build -o "$scratch/engine" .)

mkdir "$scratch/data"
LD_LIBRARY_PATH=$libraries "$scratch/engine" -kills "$2" ${SLRU_TEST_SEED:+-seed "$SLRU_TEST_SEED"} \
    "$scratch/data"
