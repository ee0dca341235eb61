// All that an operator's host code is given. It comes before each of its files.
#pragma once

#include "registry.h"
#include "utilities.h"
