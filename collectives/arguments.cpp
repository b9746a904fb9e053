#include "collectives/arguments.hpp"

#include <cstdint>
#include <cstdlib>
#include <utility>

namespace weft {

namespace {

constexpr Index max_extent = (1LL << 31) - 1024;
constexpr double max_span = 0x1p56;

/// Whether each row fits between the starts of two neighbouring rows.
bool rows_are_apart(const ConstMatrix& matrix) {
  const Index width = (matrix.columns - 1) * std::abs(matrix.column_stride) + 1;
  return width >= matrix.columns && (matrix.rows == 1 || std::abs(matrix.row_stride) >= width);
}

/// Of views whose spans overlap, and whose contiguous rows are `pitch` bytes apart.
bool columns_overlap(const ConstMatrix& a, const ConstMatrix& b, Index pitch) {
  const auto distance =
      reinterpret_cast<std::intptr_t>(b.data) - reinterpret_cast<std::intptr_t>(a.data);
  const Index into_row = (distance % pitch + pitch) % pitch;
  return into_row < a.columns * size_of(a.type) || into_row + b.columns * size_of(b.type) > pitch;
}

}  // namespace

Span span_of(const ConstMatrix& matrix) {
  Span span{matrix.data, 0, 0};
  if (matrix.shape().empty()) return span;
  span.after = size_of(matrix.type);
  for (const Index last :
       {(matrix.rows - 1) * matrix.row_stride, (matrix.columns - 1) * matrix.column_stride}) {
    (last < 0 ? span.before : span.after) += std::abs(last) * size_of(matrix.type);
  }
  return span;
}

bool surely_overlap(const ConstMatrix& a, const ConstMatrix& b) {
  if (!span_of(a).overlaps(span_of(b))) return false;
  const auto dense = [](const ConstMatrix& matrix) {
    const Span span = span_of(matrix);
    return (span.before + span.after) / size_of(matrix.type) == matrix.shape().elements();
  };
  if (a.data == b.data || (dense(a) && dense(b))) return true;
  const auto pitch_of = [](const ConstMatrix& matrix) {
    return matrix.column_stride == 1 ? std::abs(matrix.row_stride) * size_of(matrix.type) : 0;
  };
  return pitch_of(a) > 0 && pitch_of(a) == pitch_of(b) && columns_overlap(a, b, pitch_of(a));
}

bool has_contiguous_rows(const ConstMatrix& matrix) {
  return matrix.column_stride == 1 || matrix.columns <= 1;
}

bool are_same(const ConstMatrix& a, const ConstMatrix& b) {
  return a.data == b.data && (a.rows <= 1 || a.row_stride == b.row_stride) &&
         (a.columns <= 1 || a.column_stride == b.column_stride);
}

Index Arguments::bytes_of(std::string_view name, std::size_t count, Type type) const {
  require(static_cast<unsigned>(type) < type_count, "type is not a weft::Type");
  require(count <= max_count, name, " is ", count, "; the limit is 2^48");
  return static_cast<Index>(count) * size_of(type);
}

void Arguments::rank(std::string_view name, int rank) const {
  const int ranks = state_.size();
  require(rank >= 0 && rank < ranks, name, " is ", rank, "; expected 0 to ", ranks - 1);
}

void Arguments::extents(std::string_view name, const ConstMatrix& matrix) const {
  for (const auto& [extent, stride] : {std::pair(matrix.rows, matrix.row_stride),
                                       std::pair(matrix.columns, matrix.column_stride)}) {
    require(extent >= 0 && extent <= max_extent, name, " is ", matrix.shape(),
            "; an extent must be 0 to ", max_extent);
    require(static_cast<double>(extent) * std::abs(static_cast<double>(stride)) < max_span, name,
            " has a stride of ", stride, ", which leaves the address space");
  }
}

void Arguments::apart(std::string_view name, const ConstMatrix& matrix) const {
  require(matrix.shape().empty() || rows_are_apart(matrix) || rows_are_apart(matrix.transposed()),
          name, " is ", matrix.shape(), " with strides ", matrix.row_stride, " and ",
          matrix.column_stride, ", so its elements overlap");
}

bool Span::overlaps(const Span& other) const {
  const auto distance =
      reinterpret_cast<std::intptr_t>(other.pointer) - reinterpret_cast<std::intptr_t>(pointer);
  return !empty() && !other.empty() && distance - other.before < after &&
         distance + other.after > -before;
}

device::HeapAddress Arguments::memory(std::string_view name, const Span& span) const {
  if (span.empty()) return {};
  require(span.pointer != nullptr, name, " is null");
  const auto location = state_.heap.locate(
      static_cast<const std::byte*>(span.pointer) - span.before, span.before + span.after);
  if (!location) {
    const char* objection = state_.device->objection_to(span.pointer);
    require(objection == nullptr, name, ' ', objection, "; pass memory of the communicator's GPU");
    return {};
  }
  require(!location->released, name, " is in a buffer that has been released");
  require(std::cmp_less_equal(span.before + span.after, location->bytes_left), name, " spans ",
          span.before + span.after, " bytes, but its buffer ends after ", location->bytes_left);
  if (state_.machine.through_host) return {};
  return {location->address.segment, location->address.offset + span.before};
}

}  // namespace weft
