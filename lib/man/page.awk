# Makes a manual page from its template and the public headers.
# usage: awk -f page.awk HEADER... PAGE.in
#
# In section 3, the NAME line lists the page's functions, and is followed by their SYNOPSIS and their
# DESCRIPTION. That is the comment above each, after the preface of its part of the header: a comment
# that stands alone below a "---- Title". A line @NAME@ stands for a type, a macro, an unnamed enum
# (by its first member), a preface (by its title) or a header's opening comment (as in @slru/txn.h@).
# Other lines are copied.
#
# In a comment, an empty line or "Errors" begins a paragraph, and `this` is set in italics.

BEGIN { WIDTH = 71 } # what man leaves of 80 columns

FILENAME ~ /\.h$/ {
    read_header_line($0)
    next
}
/^@.*@$/ {
    print_definition(substr($0, 2, length($0) - 2))
    next
}
{ print }
/^\.TH / { print ".nh\n.ad l" } # identifiers are long, and must stay whole
previous == ".SH NAME" && FILENAME ~ /\.3\.in$/ { print_functions($0) }
{ previous = $0 }

function fail(message) {
    print FILENAME ":" FNR ": " message | "cat >&2"
    exit 1
}

function trim(text) {
    gsub(/^ +| +$/, "", text)
    return text
}

# ---- Reading the headers ------------------------------------------------------------------------

# `comment` holds the latest comment until a declaration takes it, with a line for each paragraph.
function read_header_line(line) {
    if (FNR == 1) {
        match(FILENAME, /slru\/[^\/]*$/)
        header = substr(FILENAME, RSTART)
        title = ""
    }

    if (line ~ /^\/\* ----/) {
        title = line
        gsub(/^\/\* -+ | -+ \*\/$/, "", title)
    } else if (in_comment || line ~ /^ *\/\*/) {
        read_comment(line)
    } else if (in_type) {
        read_member(line)
    } else if (statement != "" || line ~ /^SLRU_API /) {
        read_prototype(line)
    } else if (line ~ /^(typedef )?(struct|enum) .*[{]$/) {
        in_type = 1
        members = first_member = ""
        type_comment = comment
        comment = ""
    } else {
        if (line ~ /^#ifndef SLRU_/)
            about[header] = comment
        else if (line ~ /^#define SLRU_[A-Z_]* /)
            read_macro(line)
        else if (line == "" && comment != "")
            about[title] = comment
        comment = ""
    }
}

function read_comment(line) {
    if (!in_comment)
        comment = ""
    in_comment = !sub(/\*\/$/, "", line)
    sub(/^ *\/?\*/, "", line)
    line = trim(line)
    comment = comment (line == "" ? "\n" : " " line)
}

function read_prototype(line,    name) {
    statement = statement " " trim(line)
    if (line !~ /;$/)
        return
    sub(/^ SLRU_API /, "", statement)
    match(statement, /slru_[a-z0-9_]*\(/)
    name = substr(statement, RSTART, RLENGTH - 1)
    prototype[name] = statement
    contract[name] = comment
    header_of[name] = header
    title_of[name] = title
    statement = comment = ""
}

function read_macro(line,    words) {
    split(line, words, " ")
    sub(/^#define /, "", line)
    members = ""
    add_member(line)
    members_of[words[2]] = members
}

function read_member(line,    name) {
    if (line ~ /^[}]/) {
        gsub(/[}; ]/, "", line)
        name = line != "" ? line : first_member
        about[name] = type_comment
        members_of[name] = members
        in_type = 0
    } else if (line == "") {
        members = members "\n"
    } else {
        statement = trim(statement " " trim(line))
        if (statement ~ /\(.*,$/)
            return
        if (first_member == "")
            first_member = substr(statement, 1, index(statement, " ") - 1)
        if (statement !~ / (reserved|unused)[^a-z_]/)
            add_member(statement)
        statement = ""
    }
}

# Adds "DECLARATION<tab>COMMENT" to `members`, whose entries end in a newline. A comment from the
# lines above is marked by a second tab, since it also covers the members that directly follow.
function add_member(line,    start, text) {
    if (comment != "") {
        text = "\t" comment
        gsub(/\n/, " ", text)
    }
    if ((start = index(line, "/*")) > 0) {
        text = text " " substr(line, start + 2, length(line) - start - 3)
        line = substr(line, 1, start - 1)
    }
    sub(/[,;]? *$/, "", line)
    members = members line "\t" text "\n"
    comment = ""
}

# ---- Writing the page ---------------------------------------------------------------------------

function print_functions(line,    names, count, i, shown) {
    sub(/ \\- .*/, "", line)
    count = split(line, names, /, */)
    print ".SH SYNOPSIS\n.nf"
    for (i = 1; i <= count; i++) {
        if (contract[names[i]] == "")
            fail("no header has " names[i] " with a comment")
        on_page[names[i]] = 1
        if (!shown[header_of[names[i]]]++)
            print "#include <" header_of[names[i]] ">"
    }
    print ".PP"
    for (i = 1; i <= count; i++)
        print_prototype(prototype[names[i]])
    print ".fi\n.SH DESCRIPTION"
    for (i = 1; i <= count; i++) {
        if (!shown[title_of[names[i]]]++)
            print_comment(about[title_of[names[i]]])
        if (count > 1)
            print ".SS " names[i] "()"
        print_comment(contract[names[i]])
    }
}

function print_prototype(text,    parts, count, i, line, indent) {
    indent = sprintf("%" index(text, "(") "s", "")
    count = split(text, parts, /, /)
    line = parts[1]
    for (i = 2; i <= count; i++) {
        if (length(line ", " parts[i] ",") > WIDTH) {
            print line ","
            line = indent parts[i]
        } else {
            line = line ", " parts[i]
        }
    }
    print line
}

function print_definition(name,    entries, count, i, fields, text) {
    if (!(name in about) && !(name in members_of))
        fail("no header defines " name)
    print_comment(about[name])
    count = split(members_of[name], entries, "\n")
    for (i = 1; i <= count; i++) {
        if (entries[i] == "")
            continue
        text = entries[i]
        sub(/^[^\t]*\t/, "", text)
        print ".TP\n" tag(entries[i])
        while (text ~ /^(\t|$)/ && entries[i + 1] ~ /^[^\t]*\t$/)
            print ".TQ\n" tag(entries[++i])
        sub(/^\t/, "", text)
        if (text != "")
            print mark_up(trim(text))
    }
}

function tag(entry) {
    sub(/\t.*/, "", entry)
    gsub(/-/, "\\-", entry)
    return "\\fB" entry "\\fR"
}

function print_comment(text,    paragraphs, count, i, printed) {
    gsub(/\. Errors/, ".\nErrors", text)
    count = split(text, paragraphs, "\n")
    for (i = 1; i <= count; i++)
        if (paragraphs[i] != "")
            print (printed++ ? ".PP\n" : "") mark_up(trim(paragraphs[i]))
}

# Escapes a paragraph for roff, and sets its names in their fonts.
function mark_up(text,    done, word) {
    gsub(/\\/, "&e", text)
    gsub(/->/, "\\->", text)
    gsub(/ -/, " \\-", text)
    while (match(text, /`[^`]*`|SLRU_[A-Z0-9_]*|slru_[a-z0-9_]*(\(3?\))?/)) {
        word = substr(text, RSTART, RLENGTH)
        done = done substr(text, 1, RSTART - 1)
        text = substr(text, RSTART + RLENGTH)
        sub(/\(3?\)$/, "", word)
        if (word in prototype)
            done = done "\\fB" word "\\fR" (word in on_page ? "()" : "(3)")
        else if (word ~ /^SLRU_/)
            done = done "\\fB" word "\\fR"
        else
            done = done "\\fI" word "\\fR"
    }
    done = done text
    gsub(/`/, "", done)
    return (done ~ /^[.']/ ? "\\&" : "") done
}
