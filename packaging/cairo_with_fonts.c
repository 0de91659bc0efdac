/* What a portable package has as fereg-cairo/libcairo.so.2. It links the bundled Cairo, and gives that the
 * fonts in its own folder, since a server may have none and fontconfig's settings lie where the package was
 * built. */
#include <dlfcn.h>
#include <fontconfig/fontconfig.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static const char *const FONTS[] = {"LiberationSans-Regular.ttf", "LiberationSans-Bold.ttf"};

__attribute__((constructor)) static void use_bundled_fonts(void) {
    Dl_info self;
    FcConfig *config = dladdr(FONTS, &self) ? FcConfigCreate() : NULL;
    if (!config)
        return;
    const int folder_length = (int)(strrchr(self.dli_fname, '/') - self.dli_fname);
    for (size_t i = 0; i < sizeof FONTS / sizeof *FONTS; i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s/%s", folder_length, self.dli_fname, FONTS[i]);
        FcConfigAppFontAddFile(config, (const FcChar8 *)path);
    }
    FcConfigSetCurrent(config);
    FcConfigDestroy(config);
}
