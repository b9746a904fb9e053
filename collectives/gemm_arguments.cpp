#include "collectives/gemm_arguments.hpp"

#include <cmath>
#include <cstdint>
#include <optional>
#include <tuple>

#include "collectives/gemm_plan.hpp"
#include "weft/device/gemm/epilogue_kernels.hpp"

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

ConstMatrix as_row(const Vector& vector) {
  return {vector.data, vector.type, 1, vector.size, 0, vector.stride};
}

void check_vector(std::string_view name, const Vector& vector, Index size, const Arguments& check) {
  if (vector.data == nullptr && vector.size == 0) return;
  check.require(vector.size == size, name, " has ", vector.size, " elements; expected ", size);
  check_matrix(name, as_row(vector), check);
}

void check_tuning(const Gemm& gemm, const Arguments& check) {
  const GemmTuning& tuning = gemm.tuning;
  if (const auto& tile = tuning.store_tile) {
    Shape largest = largest_store_tile;
    if (gemm.activation == Activation::swiglu) largest.columns /= 2;
    check.require(!tile->empty() && tile->rows <= largest.rows && tile->columns <= largest.columns,
                  "store_tile is ", *tile, "; expected 1x1 to ", largest);
  }
  const auto within = [&](std::string_view name, std::optional<Index> value, Index least,
                          Index most) {
    const Index given = value.value_or(least);
    check.require(given >= least && given <= most, name, " is ", given, "; expected ", least,
                  " to ", most);
  };
  within("split", tuning.split, 1, largest_split);
  within("packet_shots", tuning.packet_shots, 0, 2);
  within("staging_bytes", tuning.staging_bytes, 1, check.state().peers.mailboxes.staging_bytes);
}

}  // namespace

void check_input(std::string_view name, const ConstMatrix& matrix, const Arguments& check) {
  check_matrix(name, matrix, check);
}

device::Output output_of(const Matrix& matrix) {
  const int bytes = size_of(matrix.type);
  return {.data = static_cast<std::byte*>(matrix.data),
          .row_pitch = matrix.row_stride * bytes,
          .column_pitch = has_contiguous_rows(matrix) ? bytes : matrix.column_stride * bytes,
          .element_bytes = bytes,
          .accumulates = false,
          .heap = {}};
}

device::Output check_output(std::string_view name, const Matrix& matrix, const Arguments& check) {
  const device::HeapAddress address = check_matrix(name, matrix, check);
  check.apart(name, matrix);
  device::Output output = output_of(matrix);
  if (has_contiguous_rows(matrix)) output.heap = address;
  return output;
}

device::Output check_gemm(const Gemm& gemm, const Arguments& check) {
  const auto& [a, b, out] = std::tie(gemm.a, gemm.b, gemm.out);
  check.require(is_half(a.type), "a is ", to_string(a.type), "; expected fp16 or bf16");
  check.require(b.type == a.type, "b is ", to_string(b.type), ", but a is ", to_string(a.type));
  check_matrix("a", a, check);
  check_matrix("b", b, check);
  device::Output output = check_output("out", out, check);
  check.require(!surely_overlap(out, a), "out overlaps a");
  check.require(!surely_overlap(out, b), "out overlaps b");
  check.require(gemm.activation >= Activation::none && gemm.activation <= Activation::swiglu,
                "activation is not a weft::Activation");
  check_tuning(gemm, check);
  check.require(
      !gemm.epilogue.kernels || gemm.epilogue.kernels->runs_on(check.state().device->info()),
      "epilogue was made for a communicator on another device");
  if (gemm.accumulate) {
    check.require(out.type == Type::fp32, "out is ", to_string(out.type),
                  ", but accumulate needs fp32");
    output.accumulates = true;
    output.heap = {};
  }
  return output;
}

Shape check_product(const Gemm& gemm, Shape a, const Arguments& check) {
  const ConstMatrix& b = gemm.b;
  check.require(b.rows == a.columns, "b is ", b.shape(), ", but it multiplies ", a,
                ", so it needs ", a.columns, " rows");
  check_vector("row_scale", gemm.row_scale, a.rows, check);
  check_vector("row_bias", gemm.row_bias, a.rows, check);
  check_vector("column_scale", gemm.column_scale, b.columns, check);
  check_vector("column_bias", gemm.column_bias, b.columns, check);
  if (gemm.activation != Activation::swiglu) return {a.rows, b.columns};
  check.require(b.columns % 2 == 0, "b is ", b.shape(), ", but swiglu needs two halves of columns");
  return {a.rows, b.columns / 2};
}

void require_out(const Gemm& gemm, Shape product, const Arguments& check) {
  check.require(gemm.out.shape() == product, "out is ", gemm.out.shape(), ", but the product is ",
                product);
}

void check_norm(const RmsNorm& norm, std::string_view name, const Matrix& out,
                const Arguments& check) {
  check.require(has_contiguous_rows(out), name, " needs contiguous rows for the norm");
  check.require(std::isfinite(norm.epsilon) && norm.epsilon >= 0, "epsilon is ", norm.epsilon,
                "; expected 0 or more");
  const auto check_beside = [&](std::string_view which, const ConstMatrix& matrix, Shape shape) {
    check.require(matrix.shape() == shape, which, " is ", matrix.shape(), "; expected ", shape);
    check.require(matrix.type == out.type, which, " is ", to_string(matrix.type), ", but ", name,
                  " is ", to_string(out.type));
    check.require(has_contiguous_rows(matrix), which, " needs contiguous rows");
    check_matrix(which, matrix, check);
    check.require(!surely_overlap(out, matrix), name, " overlaps ", which);
  };
  const auto present = [](const ConstMatrix& matrix) {
    return matrix.data != nullptr || matrix.shape() != Shape{};
  };
  check_beside("weight", as_row(norm.weight), {1, out.columns});
  if (present(norm.residual)) check_beside("residual", norm.residual, out.shape());
  if (!present(norm.sum)) return;
  check_beside("sum", norm.sum, out.shape());
  check.apart("sum", norm.sum);
  check.require(are_same(norm.sum, norm.residual) || !surely_overlap(norm.sum, norm.residual),
                "sum overlaps residual, but is not the same view");
  check.require(!surely_overlap(norm.sum, as_row(norm.weight)), "sum overlaps weight");
}

}  // namespace weft
