// A kernel's printf. The model prints the text, so that it comes in the order of the calls.
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime.h"

namespace perfmodel {

void Print(Site site, const char* format, ...) {
    va_list values;
    va_start(values, format);
    char* text;
    int length = vasprintf(&text, format, values);
    va_end(values);
    if (length >= 0) {
        Call(site, "printed", Bytes{text, static_cast<size_t>(length)});
        free(text);
    }
}

}  // namespace perfmodel
