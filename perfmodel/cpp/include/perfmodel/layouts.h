// Shapes, strides and coordinates as tuples, which may nest. They are plain scalar code.
#pragma once

#include <tuple>
#include <utility>

namespace perfmodel {

template <typename T>
inline constexpr bool kIsTuple = false;
template <typename... Items>
inline constexpr bool kIsTuple<std::tuple<Items...>> = true;

template <typename Extent>
constexpr auto ElementsIn(const Extent& extent) {
    if constexpr (kIsTuple<Extent>) {
        return std::apply([](auto... items) { return (ElementsIn(items) * ...); }, extent);
    } else {
        return extent;
    }
}

// A number that stands for several axes counts along the first of them fastest.
template <size_t axis = 0, typename Place, typename Extent, typename Step>
constexpr auto OffsetOf(const Place& place, const Extent& extent, const Step& step) {
    if constexpr (!kIsTuple<Extent>) {
        return place * step;
    } else {
        const auto& own = std::get<axis>(extent);
        constexpr bool isLast = axis + 1 == std::tuple_size_v<Extent>;
        if constexpr (kIsTuple<Place> && isLast) {
            return OffsetOf(std::get<axis>(place), own, std::get<axis>(step));
        } else if constexpr (kIsTuple<Place>) {
            return OffsetOf(std::get<axis>(place), own, std::get<axis>(step)) +
                   OffsetOf<axis + 1>(place, extent, step);
        } else if constexpr (isLast) {
            return OffsetOf(place, own, std::get<axis>(step));
        } else {
            return OffsetOf(place % ElementsIn(own), own, std::get<axis>(step)) +
                   OffsetOf<axis + 1>(place / ElementsIn(own), extent, step);
        }
    }
}

}  // namespace perfmodel

namespace AscendC {

#define PERFMODEL_TUPLE(Name)                                    \
    template <typename... Items>                                 \
    using Name = std::tuple<Items...>;                           \
    template <typename... Items>                                 \
    constexpr Name<Items...> Make##Name(const Items&... items) { \
        return {items...};                                       \
    }
PERFMODEL_TUPLE(Shape)
PERFMODEL_TUPLE(Stride)
PERFMODEL_TUPLE(Coord)
#undef PERFMODEL_TUPLE

template <typename Extent, typename Step>
class Layout {
public:
    constexpr Layout(const Extent& shape = {}, const Step& stride = {})
        : shape_(shape), stride_(stride) {}
    constexpr const Extent& GetShape() const { return shape_; }
    constexpr const Step& GetStride() const { return stride_; }
    template <typename Place>
    constexpr auto operator()(const Place& place) const {
        return perfmodel::OffsetOf(place, shape_, stride_);
    }

private:
    Extent shape_;
    Step stride_;
};

template <typename Extent, typename Step>
constexpr Layout<Extent, Step> MakeLayout(const Extent& shape, const Step& stride) {
    return {shape, stride};
}

template <typename Place, typename Extent, typename Step>
constexpr auto Crd2Idx(const Place& place, const Extent& shape, const Step& stride) {
    return perfmodel::OffsetOf(place, shape, stride);
}
template <typename Place, typename Extent, typename Step>
constexpr auto Crd2Idx(const Place& place, const Layout<Extent, Step>& layout) {
    return layout(place);
}

}  // namespace AscendC
