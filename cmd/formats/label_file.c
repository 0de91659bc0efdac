#include "label_file.h"

#include "../scratch.h"
#include "../small_file.h"
#include "base/error.h"
#include "io/csv/records.h"
#include "style.h"

#include <strings.h>

enum { MAX_LABEL_MIB = 1 }; /* the manual states it */

/* The first that stands outside quotes and parentheses, where a name may have commas. */
static char find_delimiter(span text) {
    bool is_quoted = false;
    int depth = 0;
    for (const char *at = text.at; at < text.at + text.length; at++) {
        is_quoted ^= *at == '"';
        depth += (*at == '(') - (*at == ')');
        if (!is_quoted && depth == 0 && (*at == ',' || *at == ';' || *at == '\t'))
            return *at;
    }
    return ',';
}

static const char *text_of(const cell_list *cells, size_t index, region **memory) {
    buffer decoded = {0};
    or_exit(decode_content(content_of(listed_cell(cells, index)), &decoded) ? decoded.bytes : NULL);
    const char *text = NEW_TEXT(memory, "%s", decoded.bytes);
    buffer_free(&decoded);
    return text;
}

static bool is_heading(const char *second_cell) {
    return strcasecmp(second_cell, "label") == 0 || strcasecmp(second_cell, "text") == 0;
}

static fereg_status read_labels(const option_value *value, span text, text_list *labels) {
    /* A label takes three bytes or more. */
    const char **texts = NEW_ARRAY(value->memory, labels->count + text.length / 3 + 1, const char *);
    size_t count = 0;
    for (; count < labels->count; count++)
        texts[count] = labels->texts[count];
    record_reader reader;
    record_reader_open(&reader, text, find_delimiter(text));
    cell_list cells = {0};
    fereg_status status = FEREG_OK;
    while (status == FEREG_OK && reader.rest.length > 0) {
        const int line = reader.line + 1;
        record found;
        if (read_record(&reader, &cells, &found) != RECORD_READ || found.reach > 2 ||
            (found.reach == 1 && found.count == 1))
            status = FAIL(value->error, FEREG_BAD_USAGE,
                          "%s, line %d: expected a name, a comma and a text; quote those that hold commas",
                          value->text, line);
        else if (found.reach == 2 && !(line == 1 && is_heading(text_of(&cells, 1, value->memory))))
            texts[count++] = NEW_TEXT(value->memory, "%s=%s", text_of(&cells, found.first, value->memory),
                                      text_of(&cells, found.first + 1, value->memory));
    }
    cell_list_free(&cells);
    record_reader_close(&reader);
    if (status == FEREG_OK)
        *labels = (text_list){texts, count};
    return status;
}

fereg_status read_label_file(const option_value *value, void *field) {
    label_file *file = field;
    if (!*value->text)
        return refuse_value(value, "a file");
    small_file read;
    TRY(read_small_file(value->text, MAX_LABEL_MIB, "a file of labels", value->memory, &read, value->error));
    TRY(read_labels(value, span_of(read.text), &file->labels));
    return set_text(value, (void *)&file->path);
}
