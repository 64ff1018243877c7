# Prints the C files named on standard input, with each of our own headers where it is first included.

function paste(path,    file, line, name, status, macros) {
    if (path in pasted)
        return
    pasted[path] = 1
    file = top "/" path
    printf "\n/* ==== %s ==== */\n", path
    while ((status = (getline line < file)) > 0) {
        name = line
        sub(/^#(include|define) ["<]?/, "", name)
        sub(/[">( ].*/, "", name)
        if (line ~ /^#include "/)
            paste("lib/" name)
        else if (line ~ /^#include <slru\//)
            paste("include/" name)
        else if (line ~ /^#include </)
            print "#pragma GCC visibility push(default)\n" line "\n#pragma GCC visibility pop"
        else
            print line

        # A macro of one .c file must not reach the next.
        if (line ~ /^#define / && path ~ /\.c$/)
            macros = macros "#undef " name "\n"
    }
    if (status < 0) {
        print "cannot read " file > "/dev/stderr"
        exit 1
    }
    close(file)
    printf "%s/* ==== end of %s ==== */\n", macros, path
}

{ paste($0) }
