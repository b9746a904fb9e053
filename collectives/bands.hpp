#pragma once

#include <optional>
#include <vector>

#include "collectives/cargo.hpp"
#include "collectives/gemm_call.hpp"

// Fused operations over slow links: between hosts, or through host memory. The product is cut into
// *bands*, and one band travels while another is multiplied. On a GPU a few teams do the
// travelling, on a stream of their own. The arguments have been checked.

namespace weft {

/// Whether a call that moves a `whole` matrix of this type goes in bands.
bool goes_in_bands(const GemmCall& call, Shape whole, Type type);

/// Blocks of the ranks' products, and where they go.
struct Section {
  Shape largest;
  std::vector<Rect> sent;  ///< In this rank's product. Both lists are as in a Cargo.
  std::vector<Matrix> received;
};

struct Outflow {
  Cargo::Form form;
  Shape product;
  Shape largest_product;
  std::optional<Axis> split;  ///< Along which the product is cut into blocks.
  std::vector<Section> sections;
};

GemmPlan multiply_and_send(const GemmCall& call, const Gemm& gemm, const Outflow& outflow,
                           const Call& description);

struct Inflow {
  Cargo::Form form;
  Shape multiplied;  ///< This rank's A.
  Shape largest_multiplied;
  Axis joined;  ///< Along which the ranks' blocks make it up, as shards.
  std::vector<Matrix> sent;
  std::optional<Matrix> gathered;
};

GemmPlan receive_and_multiply(const GemmCall& call, const Gemm& gemm, const Inflow& inflow,
                              const Call& description);

/// A plain all-reduce of matrices.
void sum_across_hosts(const GemmCall& call, const ConstMatrix& send, const Matrix& recv,
                      const Call& description);

}  // namespace weft
