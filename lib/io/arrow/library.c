#include "io/arrow/library.h"

#include "base/error.h"
#include "base/numbers.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define QUOTED(word) #word
#define NAME_OF(macro) QUOTED(macro)

/* The module's folder, from that of the program or library that holds this code: in the build folder or
 * PREFIX/lib; from PREFIX/bin or PREFIX/lib64; from PREFIX/lib/x86_64-linux-gnu. */
static const char *const PLACES[] = {".", "../lib", ".."};

static bool find_module(char *path, size_t size) {
    Dl_info symbol;
    struct link_map *self = NULL;
    char own[PATH_MAX];
    if (!dladdr1(PLACES, &symbol, (void **)&self, RTLD_DL_LINKMAP) ||
        !realpath(*self->l_name ? self->l_name : "/proc/self/exe", own))
        return false;
    *strrchr(own, '/') = '\0';
    for (size_t i = 0; i < COUNT_OF(PLACES); i++)
        if (snprintf(path, size, "%s/%s/fereg-arrow/module.so", own, PLACES[i]) < (int)size &&
            access(path, F_OK) == 0)
            return true;
    return false;
}

fereg_status load_arrow(arrow_origin origin, const arrow_module **module, fereg_error *error) {
    char path[PATH_MAX];
    if (!find_module(path, sizeof path))
        return FAIL(
            error, FEREG_IO_FAILURE,
            "%s: this %s needs the module fereg-arrow/module.so, which is neither beside fereg nor in "
            "../lib; copy its folder there or, if make found no Apache Arrow, run "
            "packaging/install-dependencies and make again",
            origin.name, origin.kind);
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    *module = library ? dlsym(library, NAME_OF(ARROW_MODULE_SYMBOL)) : NULL;
    return *module ? FEREG_OK
                   : FAIL(error, FEREG_IO_FAILURE, "%s: this %s needs Apache Arrow, which does not load (%s)",
                          origin.name, origin.kind, dlerror());
}

fereg_status fail_in_arrow(arrow_origin origin, int number, const char *text, fereg_error *error) {
    const char *verdict = number == ENOMEM   ? "is damaged, or too large for the memory"
                          : number == ENOSYS ? "uses what Arrow cannot read"
                          : number == ENOPKG ? "needs pyarrow, which `pip install pyarrow` installs"
                          : number == EPIPE ? "could not be had from fereg-pyarrow, the program that reads it"
                                            : "is damaged or cut short";
    text = text ? text : "";
    return FAIL(error, number == ENOMEM ? FEREG_NO_MEMORY : FEREG_BAD_DATA, "%s: the %s %s (%.*s)",
                origin.name, origin.kind, verdict, (int)strcspn(text, "\n"), text);
}

fereg_status next_batch(struct ArrowArrayStream *stream, arrow_origin origin, struct ArrowArray *batch,
                        fereg_error *error) {
    const int number = stream->get_next(stream, batch);
    if (number == 0)
        return FEREG_OK;
    batch->release = NULL;
    return fail_in_arrow(origin, number, stream->get_last_error(stream), error);
}
