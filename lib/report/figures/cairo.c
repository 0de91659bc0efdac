#include "report/figures/cairo.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/text/buffer.h"

#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* ---- The library ----
 *
 * Its interface is stable, and declaring the few calls here spares the build its headers. */

/* A package that brings its own copy has it in a folder beside the program or the library, or in ../lib. */
static const char *const PLACES[] = {"$ORIGIN/fereg-cairo/libcairo.so.2",
                                     "$ORIGIN/../lib/fereg-cairo/libcairo.so.2", "libcairo.so.2"};

typedef struct cairo_context context;
typedef struct cairo_surface surface;
typedef struct cairo_font font;

typedef struct {
    unsigned long index; /* 0 for a letter that the font lacks */
    double x, y;
} glyph;

typedef struct {
    double x_bearing, y_bearing, width, height, x_advance, y_advance;
} extents;

typedef int stream(void *user, const unsigned char *bytes, unsigned size);

/* Values of Cairo's enumerations. */
enum { SUCCESS = 0, NO_MEMORY = 1, RGB24 = 1, PDF_1_4 = 0, CREATION_DATE = 5, BUILT_IN_FONT = 4 };

#define FOR_EACH_CALL(DO)                                                                                    \
    DO(surface *, image_surface_create, int, int, int)                                                       \
    DO(surface *, pdf_surface_create_for_stream, stream *, void *, double, double)                           \
    DO(void, pdf_surface_restrict_to_version, surface *, int)                                                \
    DO(void, pdf_surface_set_metadata, surface *, int, const char *)                                         \
    DO(int, surface_write_to_png_stream, surface *, stream *, void *)                                        \
    DO(void, surface_finish, surface *)                                                                      \
    DO(int, surface_status, surface *)                                                                       \
    DO(void, surface_destroy, surface *)                                                                     \
    DO(context *, create, surface *)                                                                         \
    DO(int, status, context *)                                                                               \
    DO(const char *, status_to_string, int)                                                                  \
    DO(void, destroy, context *)                                                                             \
    DO(void, save, context *)                                                                                \
    DO(void, restore, context *)                                                                             \
    DO(void, scale, context *, double, double)                                                               \
    DO(void, translate, context *, double, double)                                                           \
    DO(void, rotate, context *, double)                                                                      \
    DO(void, set_source_rgba, context *, double, double, double, double)                                     \
    DO(void, set_line_width, context *, double)                                                              \
    DO(void, set_dash, context *, const double *, int, double)                                               \
    DO(void, paint, context *)                                                                               \
    DO(void, new_path, context *)                                                                            \
    DO(void, move_to, context *, double, double)                                                             \
    DO(void, line_to, context *, double, double)                                                             \
    DO(void, arc, context *, double, double, double, double, double)                                         \
    DO(void, close_path, context *)                                                                          \
    DO(void, fill_preserve, context *)                                                                       \
    DO(void, stroke, context *)                                                                              \
    DO(void, select_font_face, context *, const char *, int, int)                                            \
    DO(void, set_font_size, context *, double)                                                               \
    DO(font *, get_scaled_font, context *)                                                                   \
    DO(int, scaled_font_get_type, font *)                                                                    \
    DO(int, scaled_font_text_to_glyphs, font *, double, double, const char *, int, glyph **, int *, void *,  \
       int *, int *)                                                                                         \
    DO(void, glyph_free, glyph *)                                                                            \
    DO(void, text_extents, context *, const char *, extents *)                                               \
    DO(void, show_text, context *, const char *)

#define DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
typedef struct {
    FOR_EACH_CALL(DECLARE)
} cairo_calls;

/* It stays loaded, as its fonts do. */
static fereg_status load_cairo(cairo_calls *cairo, fereg_error *error) {
#define PLACE_OF(result, name, ...) {"cairo_" #name, offsetof(cairo_calls, name)},
    static const struct {
        const char *name;
        size_t offset;
    } CALLS[] = {FOR_EACH_CALL(PLACE_OF)};
    void *library = NULL;
    for (size_t i = 0; i < COUNT_OF(PLACES) && !library; i++)
        library = dlopen(PLACES[i], RTLD_LAZY | RTLD_LOCAL);
    for (size_t i = 0; i < COUNT_OF(CALLS); i++) {
        void *call = library ? dlsym(library, CALLS[i].name) : NULL;
        if (!call)
            return FAIL(
                error, FEREG_IO_FAILURE,
                "PDF and PNG need the library Cairo, 1.16 or later, which does not load (%s); install it "
                "(libcairo2 in Debian), or draw the figure as SVG",
                dlerror());
        memcpy((char *)cairo + CALLS[i].offset, (const void *)&call, sizeof call);
    }
    return FEREG_OK;
}

fereg_status check_cairo(fereg_error *error) {
    cairo_calls cairo;
    return load_cairo(&cairo, error);
}

/* ---- Marks ---- */

typedef struct {
    cairo_calls cairo;
    context *pen;
    const char *unwritten;
    bool lacks_memory;
} painter;

static void set_colour(const painter *own, uint32_t colour, double opacity) {
    own->cairo.set_source_rgba(own->pen, (colour >> 16) / 255.0, (colour >> 8 & 0xff) / 255.0,
                               (colour & 0xff) / 255.0, opacity);
}

static void paint_shape(const painter *own, const mark *drawn) {
    const cairo_calls *cairo = &own->cairo;
    cairo->new_path(own->pen);
    if (drawn->kind == CIRCLE_MARK)
        cairo->arc(own->pen, drawn->points->x, drawn->points->y, drawn->radius, 0, 2 * M_PI);
    else
        for (int i = 0; i < drawn->count; i++)
            cairo->line_to(own->pen, drawn->points[i].x, drawn->points[i].y);
    if (drawn->kind != SEGMENT_MARK) {
        cairo->close_path(own->pen);
        set_colour(own, drawn->fill, 1);
        cairo->fill_preserve(own->pen);
    }
    set_colour(own, drawn->colour, drawn->opacity);
    cairo->set_line_width(own->pen, drawn->width);
    cairo->set_dash(own->pen, &(double){DASH}, drawn->is_dashed, 0);
    cairo->stroke(own->pen);
}

/* On a machine without fonts, Cairo draws with one of its own, which has only ASCII. */
static bool is_font_built_in(const painter *own) {
    return own->cairo.scaled_font_get_type(own->cairo.get_scaled_font(own->pen)) == BUILT_IN_FONT;
}

static bool has_letters(const painter *own, const char *text) {
    glyph *glyphs = NULL;
    int count = 0;
    bool has_all = own->cairo.scaled_font_text_to_glyphs(own->cairo.get_scaled_font(own->pen), 0, 0, text, -1,
                                                         &glyphs, &count, NULL, NULL, NULL) == SUCCESS;
    for (int i = 0; has_all && i < count; i++)
        has_all = glyphs[i].index != 0 && (glyphs[i].index < 0x80 || !is_font_built_in(own));
    own->cairo.glyph_free(glyphs);
    return has_all;
}

/* The minus and the times sign are the figure's own, so they must not be lost for want of a font. */
static void use_plain_signs(char *text) {
    char *end = text;
    for (span rest = span_of(text); rest.length > 0; end++) {
        if (take_prefix(&rest, "−")) {
            *end = '-';
        } else if (take_prefix(&rest, "×")) {
            *end = 'x';
        } else {
            *end = *rest.at;
            rest = span_after(rest, 1);
        }
    }
    *end = '\0';
}

/* Takes the first family that has all of the text's letters, or else the usual one. Where a family is not
 * installed, its name gives the nearest that is. */
static bool choose_font(const painter *own, char *text, bool is_title) {
    static const char *const FAMILIES[] = {"Helvetica", "DejaVu Sans", "Noto Sans", "Noto Sans CJK SC"};
    own->cairo.set_font_size(own->pen, is_title ? TITLE_SIZE : FONT_SIZE);
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++) {
        own->cairo.select_font_face(own->pen, FAMILIES[i], 0, is_title);
        if (has_letters(own, text))
            return true;
    }
    own->cairo.select_font_face(own->pen, FAMILIES[0], 0, is_title);
    use_plain_signs(text);
    return has_letters(own, text);
}

/* A text that is wider in this font than its room and the margin is narrowed, so that none is cut off. */
static void paint_text(painter *own, const mark *drawn) {
    const cairo_calls *cairo = &own->cairo;
    char *text = fereg_printable(drawn->text);
    own->lacks_memory |= !text;
    if (!text)
        return;
    if (!choose_font(own, text, drawn->style == TEXT_TITLE))
        own->unwritten = drawn->text;
    extents size = {0};
    cairo->text_extents(own->pen, text, &size);
    cairo->save(own->pen);
    cairo->translate(own->pen, drawn->points->x, drawn->points->y);
    cairo->rotate(own->pen, drawn->style == TEXT_UPRIGHT ? -M_PI / 2 : 0);
    cairo->scale(own->pen, fmin(1, (drawn->room + FIGURE_MARGIN / 2.0) / size.x_advance), 1);
    cairo->move_to(own->pen, -size.x_advance * share_before(drawn->style), BASELINE);
    set_colour(own, INK, 1);
    cairo->show_text(own->pen, text);
    cairo->restore(own->pen);
    free(text);
}

/* Gives Cairo's status. */
static int paint_picture(painter *own, surface *sheet, picture drawn, double scale) {
    const cairo_calls *cairo = &own->cairo;
    own->pen = cairo->create(sheet);
    cairo->scale(own->pen, scale, scale);
    cairo->translate(own->pen, -drawn.left, -drawn.top);
    set_colour(own, WHITE, 1);
    cairo->paint(own->pen);
    for (const mark *each = drawn.first; each; each = each->next) {
        if (each->kind == TEXT_MARK)
            paint_text(own, each);
        else
            paint_shape(own, each);
    }
    const int status = own->lacks_memory ? NO_MEMORY : cairo->status(own->pen);
    cairo->destroy(own->pen);
    return status;
}

/* ---- Files. Each gives Cairo's status. ---- */

/* The caller checks the stream for errors. */
static int pass_to_file(void *file, const unsigned char *bytes, unsigned size) {
    fwrite(bytes, 1, size, file);
    return SUCCESS;
}

/* A pixel is 1/96 of an inch, and a point 1/72. Without a date, the same figure has the same bytes, and every
 * pdfLaTeX takes version 1.4. */
static int write_pdf(painter *own, FILE *out, picture drawn) {
    const cairo_calls *cairo = &own->cairo;
    const double scale = 0.75;
    surface *sheet =
        cairo->pdf_surface_create_for_stream(pass_to_file, out, scale * drawn.width, scale * drawn.height);
    cairo->pdf_surface_restrict_to_version(sheet, PDF_1_4);
    cairo->pdf_surface_set_metadata(sheet, CREATION_DATE, "");
    int status = paint_picture(own, sheet, drawn, scale);
    cairo->surface_finish(sheet);
    status = status == SUCCESS ? cairo->surface_status(sheet) : status;
    cairo->surface_destroy(sheet);
    return status;
}

/* Three dots for a pixel give over 300 an inch across a page. Cairo's images have under 2^15 on a side. */
static int write_png(painter *own, FILE *out, picture drawn) {
    const cairo_calls *cairo = &own->cairo;
    const double scale = fmin(3, 32000 / fmax(drawn.width, drawn.height));
    surface *sheet =
        cairo->image_surface_create(RGB24, (int)ceil(scale * drawn.width), (int)ceil(scale * drawn.height));
    int status = paint_picture(own, sheet, drawn, scale);
    status = status == SUCCESS ? cairo->surface_write_to_png_stream(sheet, pass_to_file, out) : status;
    cairo->surface_destroy(sheet);
    return status;
}

fereg_status write_with_cairo(FILE *out, picture drawn, bool is_pdf, const char **unwritten,
                              fereg_error *error) {
    painter own = {.unwritten = *unwritten};
    TRY(load_cairo(&own.cairo, error));
    const int status = (is_pdf ? write_pdf : write_png)(&own, out, drawn);
    *unwritten = own.unwritten;
    if (status == NO_MEMORY)
        return FAIL_NO_MEMORY(error);
    return status == SUCCESS ? FEREG_OK
                             : FAIL(error, FEREG_IO_FAILURE, "Cairo cannot draw the figure: %s",
                                    own.cairo.status_to_string(status));
}
