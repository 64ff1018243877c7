/* A timeline's history file: one that is accepted is in order, and forks from its ancestors. */
#include "cluster/timeline.h"
#include "fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    timeline_history history;

    if (bytes == 0 || history_parse(&history, 1000, (const char *)data, bytes) != NULL)
        return 0;
    require(history.count >= 2 && history.spans[history.count - 1].timeline == 1000);
    require(history_fork(&history, &history) == NO_FORK);
    for (size_t i = history.count - 1; i-- > 0;)
        require(history.spans[i].timeline < history.spans[i + 1].timeline &&
                history.spans[i].end <= history.spans[i + 1].end);

    timeline_span root = {history.spans[0].timeline, NO_FORK};
    require(history_fork(&history, &(timeline_history){&root, 1}) == history.spans[0].end);
    free(history.spans);
    return 0;
}
