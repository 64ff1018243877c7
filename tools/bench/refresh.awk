# Copies a Markdown page, replacing what lies between "<!-- table NAME -->" and "<!-- end -->"
# with the file NAME.md in the directory `results`.

/^<!-- end -->$/ {
    replacing = 0
}

!replacing {
    print
}

/^<!-- table [a-z-]+ -->$/ {
    table = results "/" $3 ".md"
    print ""
    while ((status = (getline line < table)) > 0)
        print line
    if (status < 0) {
        print "cannot read " table "; run make bench first" > "/dev/stderr"
        exit 1
    }
    close(table)
    print ""
    replacing = 1
}
