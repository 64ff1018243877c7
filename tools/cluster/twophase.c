/* Finding the xids in a prepared transaction's file. */
#include "cluster/twophase.h"

#include "cluster/words.h"

enum {
    MAGIC_AT = 0,
    LENGTH_AT = 4,
    XID_AT = 8,
    CHILD_COUNT_AT = 28,

    MAGIC_FAMILY = 0x57F9453 /* the last hex digit counts changes of layout, but not all */
};

/* The header is followed by the transaction's name, padded to eight bytes, and then the xids. */
bool twophase_parse(const uint8_t *data, size_t bytes, uint32_t major, twophase_head *head)
{
    const size_t name_length_at = major >= 1500 ? 54 : 46;
    const size_t name_at = name_length_at + (major >= 1100 ? 18 : 2);
    uint16_t name_length;

    if (bytes < name_at || word_at(data, MAGIC_AT) >> 4 != MAGIC_FAMILY ||
        word_at(data, LENGTH_AT) != bytes + sizeof(uint32_t))
        return false;
    memcpy(&name_length, data + name_length_at, sizeof name_length);

    const size_t children_at = name_at + (size_t)slru_divide_up(name_length, 8) * 8;
    if (children_at > bytes ||
        strnlen((const char *)data + name_at, name_length) + 1 != name_length)
        return false;
    *head =
        (twophase_head){word_at(data, XID_AT), word_at(data, CHILD_COUNT_AT), data + children_at};
    return head->child_count <= (bytes - children_at) / sizeof(uint32_t);
}
