#include "label_file.h"

#include "../scratch.h"
#include "../small_file.h"
#include "base/error.h"
#include "style.h"
#include "table/csv/records.h"
#include "text/unicode.h"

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

static bool is_heading(span second_cell) {
    return equal_ignoring_case(second_cell, span_of("label")) ||
           equal_ignoring_case(second_cell, span_of("text"));
}

static const char *clean_copy(span text, region **memory) {
    char *copy = NEW_ARRAY(memory, 3 * text.length + 1, char);
    write_clean_text(copy, text);
    return copy;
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
        else if (found.reach == 2 && !(line == 1 && is_heading(listed_cell(&cells, 1))))
            texts[count++] =
                NEW_TEXT(value->memory, "%s=%s", clean_copy(listed_cell(&cells, found.first), value->memory),
                         clean_copy(listed_cell(&cells, found.first + 1), value->memory));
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
