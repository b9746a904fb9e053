#include "collectives/gemm_arguments.hpp"

#include <cstdint>
#include <tuple>

#include "collectives/gemm_plan.hpp"

namespace weft {

namespace {

bool is_half(Type type) { return type == Type::fp16 || type == Type::bf16; }

device::HeapAddress check_matrix(std::string_view name, const ConstMatrix& matrix,
                                 const Arguments& check) {
  check.require(is_half(matrix.type) || matrix.type == Type::fp32, name, " is ",
                to_string(matrix.type), "; expected fp16, bf16 or fp32");
  check.extents(name, matrix);
  check.require(reinterpret_cast<std::uintptr_t>(matrix.data) % size_of(matrix.type) == 0, name,
                " is not aligned to its type");
  return check.memory(name, span_of(matrix));
}

void check_vector(std::string_view name, const Vector& vector, Index size, const Arguments& check) {
  if (vector.data == nullptr && vector.size == 0) return;
  check.require(vector.size == size, name, " has ", vector.size, " elements; expected ", size);
  check_matrix(name, {vector.data, vector.type, 1, size, 0, vector.stride}, check);
}

}  // namespace

device::Output check_gemm(const Gemm& gemm, const Arguments& check) {
  const auto& [a, b, out] = std::tie(gemm.a, gemm.b, gemm.out);
  check.require(is_half(a.type), "a is ", to_string(a.type), "; expected fp16 or bf16");
  check.require(b.type == a.type, "b is ", to_string(b.type), ", but a is ", to_string(a.type));
  check.require(b.rows == a.columns, "b is ", b.shape(), ", but a is ", a.shape(), ", so b needs ",
                a.columns, " rows");
  check_matrix("a", a, check);
  check_matrix("b", b, check);
  const device::HeapAddress address = check_matrix("out", out, check);
  check.apart("out", out);
  check.require(!surely_overlap(out, a), "out overlaps a");
  check.require(!surely_overlap(out, b), "out overlaps b");
  check_vector("row_scale", gemm.row_scale, a.rows, check);
  check_vector("row_bias", gemm.row_bias, a.rows, check);
  check_vector("column_scale", gemm.column_scale, b.columns, check);
  check_vector("column_bias", gemm.column_bias, b.columns, check);
  if (const auto& tile = gemm.tuning.store_tile) {
    check.require(!tile->empty() && tile->rows <= largest_store_tile.rows &&
                      tile->columns <= largest_store_tile.columns,
                  "store_tile is ", *tile, "; expected 1x1 to ", largest_store_tile);
  }

  const int bytes = size_of(out.type);
  const bool contiguous = out.column_stride == 1 || out.columns == 1;
  return {static_cast<std::byte*>(out.data), out.row_stride * bytes,
          contiguous ? bytes : out.column_stride * bytes, bytes,
          contiguous ? address : device::HeapAddress{}};
}

}  // namespace weft
