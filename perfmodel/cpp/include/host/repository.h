// What the vendor's repositories of operators share among their folders. It is apart from
// utilities.h, so that a repository's own headers can take its place.
#pragma once

#include "utilities.h"

namespace Ops::Math::OpTiling {
using Base::EnsureNotScalar, Base::IsRegbaseSocVersion;
}
namespace Ops::NN::OpTiling {
using Base::EnsureNotScalar, Base::IsRegbaseSocVersion;
}
namespace Ops::Cv::OpTiling {
using Base::EnsureNotScalar, Base::IsRegbaseSocVersion;
}
