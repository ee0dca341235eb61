// Kernels include this name for what kernel_operator.h has.
#include "kernel_operator.h"
