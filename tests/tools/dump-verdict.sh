#!/usr/bin/env bash
# Harms a real cluster in seeded ways, and compares the verdict of slru-dump verify with what the
# server then does. When the server fails, slru-dump diagnose gets its message.
# SLRU_TEST_SEED repeats a run, and SLRU_VERDICT_ROUNDS lengthens it.
# shellcheck disable=SC2119

# shellcheck source=tests/tools/cluster.sh
. "${top_srcdir:?}/tests/tools/cluster.sh"

seed=${SLRU_TEST_SEED:-$((RANDOM << 15 | RANDOM))}
echo "# SLRU_TEST_SEED=$seed"
RANDOM=$((seed % 2147483647))

cluster_create
cluster_save
run 0 slru-dump verify "$postgres_data"
truth=$(ask_server)
check 'the sound cluster answers' contains "$truth" digest
mapfile -t files < <(cd saved && find pg_{xact,multixact,commit_ts,subtrans} -type f | sort)
directories=(pg_{xact,multixact,multixact/offsets,multixact/members,commit_ts,subtrans,notify,twophase})
harms=(remove shorten zeroes text noise directory compress deny stray)

# harm KIND: does it to a random file, block or directory, and describes that in $harmed.
harm() {
    local name=${files[RANDOM % ${#files[@]}]} file block
    [ "$1" != directory ] || name=${directories[RANDOM % ${#directories[@]}]}
    [ "$1" != text ] && [ "$1" != noise ] || [ $((RANDOM % 2)) = 0 ] || name=pg_xact/0001
    file=$postgres_data/$name
    block=$(($(stat -c %s "$file") / 4096))
    block=$((block - 1 - RANDOM % (block < 6 ? block + (block == 0) : 6)))
    harmed="$1 $name at block $block"
    case $1 in
    remove | directory) rm -r "$file" ;;
    shorten) truncate -s $((block * 4096 + RANDOM % 2 * 100)) "$file" ;;
    zeroes) erase "$file" $((block * 4096)) 4096 ;;
    text) yes 'the quick brown fox' | overwrite "$file" "$block" ;;
    noise) seq "$RANDOM" 99999 | gzip | overwrite "$file" "$block" ;;
    compress) gzip "$file" ;;
    deny) chmod 400 "$file" ;;
    stray) cp "$file" "$file.bak" ;;
    esac
}

overwrite() {
    dd of="$1" bs=4096 seek="$2" count=1 iflag=fullblock conv=notrunc status=none
}

# Whatever changes the server's answer must be found, and "damaged" must change it.
for ((round = 0; round < ${SLRU_VERDICT_ROUNDS:-18}; round++)); do
    cluster_restore
    harm "${harms[round % ${#harms[@]}]}"
    verdict=$(slru-dump verify "$postgres_data" --json 2>notes | jq -r .verdict)
    answer=$(ask_server)
    if [ "$answer" = "$truth" ]; then
        check "$harmed does no harm, and is $verdict" contains 'ok suspect' "${verdict:-none}"
    else
        check "$harmed does harm, and is $verdict" contains 'damaged suspect' "${verdict:-none}"
    fi
    if [ "$answer" = refused ] && grep -q 'could not \(access status\|open directory\)' server.log; then
        run 1 slru-dump diagnose "$postgres_data" <server.log
    fi
done

finish
