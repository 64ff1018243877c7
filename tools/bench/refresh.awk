# Copies a Markdown page, replacing what lies between "<!-- table NAME -->" and "<!-- end -->"
# with the file NAME.md in the directory `results`. "<!-- table NAME KEY,KEY -->" takes only those
# columns, by the names that they have in the first line of NAME.tsv.

function give_up(message) {
    print message > "/dev/stderr"
    exit 1
}

# Stores the positions of the columns in `places`, and returns how many there are.
function find_columns(file, list,    header, keys, wanted, place_of, count, i) {
    if ((getline header < file) <= 0)
        give_up("cannot read " file "; run make bench first")
    close(file)
    for (i = split(header, keys, "\t"); i > 0; i--)
        place_of[keys[i]] = i
    count = split(list, wanted, ",")
    for (i = 1; i <= count; i++) {
        if (!(wanted[i] in place_of))
            give_up(file " has no column " wanted[i])
        places[i] = place_of[wanted[i]]
    }
    return count
}

function print_table(file, columns,    line, cells, status, i) {
    while ((status = (getline line < file)) > 0) {
        if (columns > 0) {
            split(line, cells, "|")
            line = "|"
            for (i = 1; i <= columns; i++)
                line = line cells[places[i] + 1] "|"
        }
        print line
    }
    if (status < 0)
        give_up("cannot read " file "; run make bench first")
    close(file)
}

/^<!-- end -->$/ {
    replacing = 0
}

!replacing {
    print
}

/^<!-- table [a-z-]+ ([a-z0-9_,]+ )?-->$/ {
    print ""
    print_table(results "/" $3 ".md", NF == 5 ? find_columns(results "/" $3 ".tsv", $4) : 0)
    print ""
    replacing = 1
}
