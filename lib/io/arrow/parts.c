/* Opens one Parquet file. */
#include "io/arrow/formats.h"
#include "io/arrow/parquet.h"

#include <fcntl.h>

bool is_parquet(span head) {
    return head.length > 4 && take_prefix(&head, "PAR1") && (*head.at == '\x15' || *head.at == '\0');
}

fereg_status open_part_from(const parquet_table *data, int descriptor, const char *name, open_part *part,
                            fereg_error *error) {
    arrow_fault fault;
    part->origin = (arrow_origin){name, PARQUET_KIND};
    return data->module->open_parquet(descriptor, &part->file, &part->schema, &fault)
               ? FEREG_OK
               : fail_in_arrow(part->origin, fault.number, fault.text, error);
}

fereg_status open_listed_part(const parquet_table *data, int64_t index, open_part *part, fereg_error *error) {
    const char *path = part_at(&data->listing, index)->path;
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return fail_to_open(path, error);
    char head[5];
    const ssize_t got = pread(descriptor, head, sizeof head, 0);
    const fereg_status status =
        is_parquet((span){head, (size_t)larger(got, 0)})
            ? open_part_from(data, descriptor, path, part, error)
            : FAIL(error, FEREG_BAD_DATA, "%s is no Parquet file, and a folder is read as one table of them",
                   path);
    close(descriptor);
    return status;
}

void close_part(const parquet_table *data, open_part *part) {
    if (part->file)
        data->module->close_parquet(part->file);
    ARROW_RELEASE(&part->schema);
    *part = (open_part){0};
}
