# shellcheck shell=bash disable=SC2154
# Making logs with tests/tools/engine, and harming them. The tests run in the scratch directory.
# shellcheck source=tests/support/tap.sh
. "$top_srcdir/tests/support/tap.sh"
cd "$scratch" || exit 1
PATH=$top_builddir:$PATH
unset NO_COLOR COLUMNS

engine=$top_builddir/tests/tools/engine
engine_pid=

# make_log 'DIRECTORY [WORD]...' COMMAND...: runs an engine through those commands.
make_log() {
    local words
    read -ra words <<<"$1"
    printf '%s\n' "${@:2}" | "$engine" "${words[@]}" >engine.out || die "$1: $(tail -1 engine.out)"
}

# engine_start DIRECTORY [WORD]...: starts an engine that stays up until engine_stop.
engine_start() {
    rm -f engine.commands engine.replies
    mkfifo engine.commands engine.replies
    "$engine" "$@" <engine.commands >engine.replies &
    engine_pid=$!
    exec 8>engine.commands 9<engine.replies
}

# engine_do COMMAND...: returns once the engine has obeyed them.
engine_do() {
    local command reply
    for command; do
        echo "$command" >&8
        read -r reply <&9
        [ "$reply" = ok ] || die "the engine cannot $command: $reply"
    done
}

# engine_stop [crash]
engine_stop() {
    local status=0
    [ -n "$engine_pid" ] || return 0
    [ $# = 0 ] || echo crash >&8
    exec 8>&- 9<&-
    wait "$engine_pid" 2>/dev/null || status=$?
    engine_pid=
    [ "$status" = $(($# == 0 ? 0 : 137)) ] || die "the engine ended with status $status"
}
at_exit engine_stop

# poke FILE OFFSET BYTES: overwrites part of a file with BYTES, written as for printf's %b.
poke() {
    printf '%b' "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

# poke_words FILE OFFSET NUMBER...: the same with 32-bit numbers, in this machine's byte order.
poke_words() {
    local number shift_bits bytes='' order='0 8 16 24'
    [ "$(printf '\1\0' | od -An -tu2)" -eq 1 ] || order='24 16 8 0'
    for number in "${@:3}"; do
        for shift_bits in $order; do
            printf -v bytes '%s\\x%02x' "$bytes" $((number >> shift_bits & 255))
        done
    done
    poke "$1" "$2" "$bytes"
}

# erase FILE OFFSET BYTES
erase() {
    head -c "$3" /dev/zero | dd of="$1" bs=4096 seek="$2" oflag=seek_bytes conv=notrunc status=none
}
