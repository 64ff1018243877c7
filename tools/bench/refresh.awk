# Copies a Markdown page, replacing what lies between "<!-- table NAME -->" and "<!-- end -->"
# with the file NAME.md in the directory `results`. "<!-- table NAME KEY,KEY -->" takes only those
# columns, by the names that they have in the first line of NAME.tsv. After a second such list,
# the last of them is spread out, with a column for each value that the second list takes.

function give_up(message) {
    print message > "/dev/stderr"
    exit 1
}

# Stores the positions of the columns in `places`, and returns how many there are.
function find_columns(file, list, places,    header, keys, wanted, place_of, count, i) {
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

# The cells of a line that are at the first `count` places, without their padding.
function pick(line, places, count, separator,    cells, picked, i) {
    split(line, cells, / *\| */)
    for (i = 1; i <= count; i++)
        picked = picked (i > 1 ? separator : "") cells[places[i] + 1]
    return picked
}

function read_lines(file, lines,    count, line, status) {
    while ((status = (getline line < file)) > 0)
        lines[++count] = line
    if (status < 0)
        give_up("cannot read " file "; run make bench first")
    close(file)
    return count
}

function print_table(name, list,    lines, count, places, columns, cells, line, i, j) {
    count = read_lines(name ".md", lines)
    columns = list == "" ? 0 : find_columns(name ".tsv", list, places)
    for (i = 1; i <= count; i++) {
        split(lines[i], cells, "|")
        line = columns > 0 ? "|" : lines[i]
        for (j = 1; j <= columns; j++)
            line = line cells[places[j] + 1] "|"
        print line
    }
}

# Rows and columns come in the order in which they first appear.
function print_spread_table(name, list, by_list,    lines, count, places, keys, by, by_count, last,
                            rows, heads, height, width, seen, cell, row, head, i, j) {
    count = read_lines(name ".md", lines)
    keys = find_columns(name ".tsv", list, places) - 1
    by_count = find_columns(name ".tsv", by_list, by)
    last[1] = places[keys + 1]
    rows[1] = pick(lines[1], places, keys, " | ")
    rows[height = 2] = pick(lines[2], places, keys, " | ")
    for (i = 3; i <= count; i++) {
        row = pick(lines[i], places, keys, " | ")
        head = pick(lines[i], by, by_count, ", ")
        if (!seen["row", row]++)
            rows[++height] = row
        if (!seen["head", head]++)
            heads[++width] = head
        cell[rows[1], head] = head
        cell[rows[2], head] = "---:"
        cell[row, head] = pick(lines[i], last, 1)
    }
    for (i = 1; i <= height; i++) {
        printf "| %s |", rows[i]
        for (j = 1; j <= width; j++)
            printf " %s |", cell[rows[i], heads[j]]
        print ""
    }
}

/^<!-- end -->$/ {
    replacing = 0
}

!replacing {
    print
}

/^<!-- table [a-z-]+ ([a-z0-9_,]+ )*-->$/ {
    print ""
    if (NF == 6)
        print_spread_table(results "/" $3, $4, $5)
    else
        print_table(results "/" $3, NF == 5 ? $4 : "")
    print ""
    replacing = 1
}
