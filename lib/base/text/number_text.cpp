extern "C" {
#include "base/text/number_text.h"
}

#include <charconv>
#include <cmath>
#include <cstring>

static char *terminated(std::to_chars_result written) {
    *written.ptr = '\0';
    return written.ptr;
}

char *write_integer(char *out, int64_t value) {
    return terminated(std::to_chars(out, out + NUMBER_TEXT_SIZE - 1, value));
}

char *write_double(char *out, double value) {
    if (std::isnan(value))
        return stpcpy(out, "NaN");
    if (std::isinf(value))
        return stpcpy(out, value < 0 ? "-Inf" : "Inf");
    if (value == 0)
        return stpcpy(out, "0");
    const bool needs_exponent = std::fabs(value) < 1e-4 || std::fabs(value) >= 1e16;
    return terminated(
        std::to_chars(out, out + NUMBER_TEXT_SIZE - 1, value,
                      needs_exponent ? std::chars_format::scientific : std::chars_format::fixed));
}
