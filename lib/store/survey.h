/* What a directory holds, going by the names in it. */
#ifndef SLRU_STORE_SURVEY_H
#define SLRU_STORE_SURVEY_H

#include "store/shape.h"

typedef struct slru_survey {
    uint64_t *segments; /* ascending, so oldest first */
    size_t count;
    bool has_control;   /* of a durable native log */
    bool has_temporary; /* of a temporary one */
    char stray[64];     /* one name that is no part of a log of this shape, or empty */
} slru_survey;

/*
 * Lists the segments. Where names wrap, the log is taken to begin after the widest gap between
 * them, in the first lap. Fails with SLRU_EIO or SLRU_ENOMEM, and then needs no freeing.
 */
int slru_survey_take(slru_survey *survey, const slru_directory *directory, const slru_shape *shape,
                     slru_error *error);

/* Where names wrap, renumbers the segments into the lap that starts at segment `base`. */
void slru_survey_rebase(slru_survey *survey, const slru_shape *shape, uint64_t base);

void slru_survey_free(slru_survey *survey);

#endif
