/* A grid as a pipe table, whose header is its first row. */
#include "report/tables/grid.h"
#include "report/text.h"

static bool escape_markdown(FILE *out, uint32_t character) {
    return character > 0 && character < 0x80 && strchr("\\`*_[]<>|&~$^@", (int)character) &&
           fprintf(out, "\\%c", (int)character) != 0;
}

/* At the start of a line, more marks have a meaning: those of headings, lists, rules and code. */
static void put_paragraph(FILE *out, const char *text) {
    text += strspn(text, " \t\r\n");
    const size_t digits = strspn(text, "0123456789");
    if (text[digits] && strchr(digits > 0 ? ".)" : "#-+=:", text[digits])) {
        fprintf(out, "%.*s\\", (int)digits, text);
        text += digits;
    }
    put_escaped(out, text, escape_markdown);
}

void write_markdown_grid(FILE *out, const grid *table) {
    for (const grid_row *row = table->first; row; row = row->next) {
        for (int i = 0; i < row->count; i++) {
            fputs("| ", out);
            put_escaped(out, row->cells[i].text ? row->cells[i].text : "", escape_markdown);
            fprintf(out, "%.*s ", 2 * row->cells[i].stars, "\\*\\*\\*\\*");
        }
        fputs("|\n", out);
        for (int i = 0; row == table->first && i < row->count; i++)
            fprintf(out, "|%s%s", i == 0 ? ":---" : ":---:", i + 1 == row->count ? "|\n" : "");
    }
    for (size_t i = 0; i < table->notes.count; i++) {
        fputc('\n', out);
        put_paragraph(out, table->notes.texts[i]);
        fputc('\n', out);
    }
}
