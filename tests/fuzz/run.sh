#!/bin/bash
# Builds the libFuzzer targets in ./fuzz, with ASan and UBSan, and runs each for a while. Each
# corpus stays there for the next run, and so does any input that fails.
# Usage: run.sh SOURCE_DIRECTORY SECONDS_EACH, from the top of a configured build directory.
set -euo pipefail

source_directory=$(cd "$1" && pwd)
seconds=$2
targets=(control sector names xid cluster heap timeline twophase wal
    archive limits list message)
parsers=(lib/format/{control,geometry,receipt,sector}.c lib/store/listing.c
    lib/os/{clock,directory,error,host,io_posix}.c
    tools/dump/{message,server_log}.c tools/cli/{emit,lines,xid_list}.c
    tools/cli/{report,text,xid}.c tools/source/{packed,path,tree}.c
    tools/cluster/{catalog,checksum,control,heap,timeline,twophase,wal,wal_rows}.c)

read -ra libraries <<<"$(pkg-config --cflags --libs libxxhash libarchive jansson zlib)"
compile=("${FUZZ_CC:-clang}" -std=c11 -O1 -g -Wno-unused-command-line-argument
    '-fsanitize=fuzzer,address,undefined' -fno-sanitize-recover=all -include "$PWD/config.h"
    -I"$source_directory"/{include,lib,tests,tools})

mkdir -p fuzz
cd fuzz
rm -f ./*.o
for parser in "${parsers[@]}"; do
    "${compile[@]}" -c -o "${parser//\//-}.o" "$source_directory/$parser" "${libraries[@]}"
done

for target in "${targets[@]}"; do
    "${compile[@]}" -o "$target" "$source_directory/tests/fuzz/$target.c" ./*.o "${libraries[@]}"
    mkdir -p "$target.corpus"
    if ! "./$target" -max_total_time="$seconds" -max_len=1024 -len_control=0 -close_fd_mask=2 \
        -dict="$source_directory/tests/fuzz/words.dict" -artifact_prefix="$target-" \
        "$target.corpus" >"$target.log" 2>&1; then
        tail -n 60 "$target.log"
        echo "FAIL: fuzz/$target"
        exit 1
    fi
    echo "PASS: fuzz/$target: $(tail -n 1 "$target.log")"
done
