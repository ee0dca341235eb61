// Ascend C for vector and cube cores. Every call is passed to the model, which alone gives it a
// meaning.
#pragma once

#include "perfmodel/control.h"
#include "perfmodel/copies.h"
#include "perfmodel/cube_loads.h"
#include "perfmodel/cube_sums.h"
#include "perfmodel/cube_tiling.h"
#include "perfmodel/dialect.h"
#include "perfmodel/extremes.h"
#include "perfmodel/lanewise.h"
#include "perfmodel/layouts.h"
#include "perfmodel/library.h"
#include "perfmodel/library_choices.h"
#include "perfmodel/library_rows.h"
#include "perfmodel/lists.h"
#include "perfmodel/movement.h"
#include "perfmodel/normalising.h"
#include "perfmodel/quantising.h"
#include "perfmodel/queues.h"
#include "perfmodel/reduce.h"
#include "perfmodel/scalar.h"
#include "perfmodel/sorting.h"
#include "perfmodel/sync.h"
#include "perfmodel/system.h"
#include "perfmodel/tiling.h"
#include "perfmodel/unsupported.h"
#include "perfmodel/unsupported_library.h"

#if __NPU_ARCH__ == 3510
#include "perfmodel/reg_access.h"
#include "perfmodel/reg_lanes.h"
#endif

// harness.py declares here the tiling structs that the kernel's own files do not.
#ifndef PERFMODEL_LINT
__perfmodel_declarations__
#endif
