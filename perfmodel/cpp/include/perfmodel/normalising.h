// The library's calls that take a tiling of their own, from the host.
#pragma once

#include "library.h"
#include "library_tilings.h"

namespace AscendC {

struct SoftMaxShapeInfo {
    uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0;
};

}  // namespace AscendC

namespace perfmodel {

inline void Put(Message& message, const RmsNormTiling& t) {
    PutRecord(message, "adv.RmsNormTiling", Named{"h_length", t.hLength},
              Named{"original_h_length", t.originalHLength},
              Named{"reciprocal_of_h_length", t.reciprocalOfHLength},
              Named{"main_bsh_length", t.mainBshLength}, Named{"main_bs_length", t.mainBsLength},
              Named{"main_bs_length_align", t.mainBsLengthAlign}, Named{"loop_round", t.loopRound},
              Named{"input_tail_pos", t.inputTailPos}, Named{"tail_bsh_length", t.tailBshLength},
              Named{"tail_bs_length", t.tailBsLength});
}

inline void Put(Message& message, const AscendC::SoftMaxShapeInfo& p) {
    PutRecord(message, "adv.SoftmaxShapeInfo", p.srcM, p.srcK, p.oriSrcM, p.oriSrcK);
}

// The shape that a softmax is given, or else that of its source, which only this side knows.
template <typename T>
Named<AscendC::SoftMaxShapeInfo> RowsOf(const AscendC::LocalTensor<T>& src,
                                        AscendC::SoftMaxShapeInfo given) {
    AscendC::ShapeInfo own = src.GetShapeInfo();
    if (!(given.srcM && given.srcK) && own.shapeDim && own.originalShapeDim) {
        given = {1, own.shape[own.shapeDim - 1], 1, own.originalShape[own.originalShapeDim - 1]};
        for (int axis = 0; axis + 1 < own.shapeDim; ++axis) {
            given.srcM *= own.shape[axis];
        }
        for (int axis = 0; axis + 1 < own.originalShapeDim; ++axis) {
            given.oriSrcM *= own.originalShape[axis];
        }
    }
    return {"shape_info", given, given.srcM && given.srcK};
}

}  // namespace perfmodel

namespace AscendC {

// The model works out its own tiling, from the scratch that the call has.
PERFMODEL_LIBRARY(SoftMax, "softmax", (typename T, bool reuses = false, bool isBasic = false),
                  (PERFMODEL_DST_SRC), (, const SoftMaxTiling&, const SoftMaxShapeInfo& shape = {}),
                  (dst, nullptr, nullptr, src, RowsOf(src, shape), Named{"reuse_source", reuses},
                   Named{"basic_block", isBasic}))
PERFMODEL_LIBRARY(SoftMax, "softmax",
                  (typename T, bool reuses = false, bool isBasic = false, bool isNz = false,
                   typename Totals),
                  (const LocalTensor<T>& dst, const LocalTensor<Totals>& sums,
                   const LocalTensor<Totals>& maxima, const LocalTensor<T>& src),
                  (, const SoftMaxTiling&, const SoftMaxShapeInfo& shape = {}),
                  (dst, sums, maxima, src, RowsOf(src, shape), Named{"reuse_source", reuses},
                   Named{"basic_block", isBasic}, Named{"data_format_nz", isNz}))

PERFMODEL_LIBRARY(RmsNorm, "rmsnorm", (typename T, bool isBasic = false),
                  (PERFMODEL_DST_SRC, const LocalTensor<T>& gamma),
                  (, perfmodel::Scalar<T> epsilon, const RmsNormTiling& tiling),
                  (dst, src, gamma, epsilon, tiling, Named{"basic_block", isBasic}))

}  // namespace AscendC
