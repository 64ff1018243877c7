#!/bin/sh
# Prints the block of code that follows "<!-- example: NAME -->" in a page of the manual.
# usage: example.sh PAGE NAME
awk -v marker="<!-- example: $2 -->" '
    inside && /^```/ { exit }
    inside { print }
    $0 == marker { getline; inside = 1 }
    END { if (!inside) { print FILENAME " lacks " marker >"/dev/stderr"; exit 1 } }' "$1"
