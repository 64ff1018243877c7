# Prints "PAGE ALIAS" for each other function that the NAME line of a page's template lists.
previous == ".SH NAME" {
    page = FILENAME
    sub(/.*\//, "", page)
    sub(/\.in$/, "", page)
    sub(/ \\- .*/, "")
    count = split($0, names, /, */)
    for (i = 1; i <= count; i++)
        if (names[i] ".3" != page)
            print page, names[i] ".3"
}
{ previous = $0 }
