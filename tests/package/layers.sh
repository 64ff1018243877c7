# shellcheck shell=bash
# The library's layers include and call only downward, and no files call each other in a circle.
# shellcheck source=tests/package/common.sh
. "${top_srcdir:?}/tests/package/common.sh"

layers=(os format store cache handle clog txn subtrans pages kinds stats) # lowest first

# includes DIRECTORY PATTERN: lists the includes there whose path starts with PATTERN or climbs.
includes() {
    grep -rEn "^ *# *include *[\"<](\.\./|$2)" "$top_srcdir/$1"
    [ $? -le 1 ]
}

any_of() {
    local IFS='|'
    echo "($*)/"
}

for i in "${!layers[@]}"; do
    check "${layers[i]} includes nothing above it" prints_nothing \
        includes "lib/${layers[i]}" "$(any_of "${layers[@]:i+1}" tools tests support)"
done
check "every folder of sources is a layer" \
    diff <(printf '%s\n' "${layers[@]}" | sort) \
    <(cd "$top_srcdir/lib" && printf '%s\n' */*.c | cut -d / -f 1 | sort -u)
for tool in demo bench; do
    check "$tool includes no private header of the library" \
        prints_nothing includes "tools/$tool" "$(any_of "${layers[@]}" lib)"
done

# The other tools may also use format/, and os/base.h, which that stands on and which has only inline
# helpers. Four files reach further: to list a log, to read its journal, to lock it, and to remove
# its cache. None is a header, which would hand the library's own on to all who include it.
reaching_in() {
    includes tools "$(any_of "${layers[@]}" lib)" | grep -Ev '"format/|"os/base\.h"' |
        sed "s|^$top_srcdir/tools/||; s|:.*||" | LC_ALL=C sort -u
}
check "the tools stand on the public headers and format/" diff <(reaching_in) \
    <(printf '%s\n' repair/orphans.c source/directory.c source/native.c source/users.c)

# Each line of "symbols" is LAYER/FILE, the type that nm gives, and a name. The objects are those of
# the build with pause points, which is the same however the library was configured.
for source in "$top_srcdir"/lib/*/*.c; do
    file=${source#"$top_srcdir"/lib/}
    file=${file%.c}
    for object in "${top_builddir:?}/lib/${file%/*}"/{.libs/,}libslru_pausable_la-"${file#*/}".o; do
        [ -e "$object" ] || continue
        nm --extern-only --portability "$object" | awk -v file="$file" '{ print file, $2, $1 }'
        break
    done
done >"$scratch/symbols"

# Each line of "calls" is a file, a file whose symbol it uses, and that symbol.
awk 'NR == FNR { if ($2 != "U") home[$3] = $1; next }
     $2 == "U" && $3 in home { print $1, home[$3], $3 }' \
    "$scratch/symbols" "$scratch/symbols" >"$scratch/calls"
check "the objects show calls between files" grep -q '^clog/[a-z_]* cache/' "$scratch/calls"

upward_calls() {
    awk -F '[ /]' -v order="${layers[*]}" '
        BEGIN { for (i = split(order, names, " "); i > 0; i--) rank[names[i]] = i }
        rank[$1] < rank[$3]' "$scratch/calls"
}
check "no layer calls upward" prints_nothing upward_calls

# tsort fails, and names the files, if they cannot be put in an order.
sort_files() {
    cut -d ' ' -f 1,2 "$scratch/calls" | tsort >/dev/null
}
check "no files call each other in a circle" sort_files

# The wait set's back ends share one header, since configure picks one of them. So do the storages'
# tables and the kinds' descriptors, so that a format or a kind is one file. What a storage is built
# from is in storage.h, and what the parts of the native one share is in native.h. The list of
# formats in format/geometry.h declares their tables.
declared_elsewhere() {
    local file name
    awk '$2 != "U" && $3 ~ /^slru_/ { sub(/^os\/wait_.*/, "os/wait", $1)
            if ($3 ~ /_storage$/ && $1 != "store/temporary") {
                $1 = "format/geometry"
                gsub(/^slru_|_storage$/, "", $3)
            }
            sub(/^store\/(segment|sync)$/, "store/storage", $1)
            sub(/^store\/(control|receipts|startup)$/, "store/native", $1)
            print ($3 ~ /_storage$/ ? "store/storage" : $2 != "T" && $3 ~ /_kind$/ ? "cache/kind" : $1), $3 }' \
        "$scratch/symbols" | while read -r file name; do
        grep -qsw "$name" "$top_srcdir/lib/$file.h" "$top_srcdir/lib/${file%/*}/${file%/*}.h" \
            "$top_srcdir"/include/slru/*.h ||
            echo "$file.c: $name"
    done
}
check "what a file shares is declared in its own header, its folder's or a public one" \
    prints_nothing declared_elsewhere
finish
