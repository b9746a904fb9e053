#include <algorithm>
#include <array>

#include "bench/kernels.hpp"
#include "bench/patterns.hpp"

namespace bench {

namespace {

/// Of the matrix, unless it is smaller. A tile's rows lie so far apart.
constexpr Index widest_row = 8 << 10;

Result run_case(const Context& context, std::size_t bytes, const weft::Buffer<std::byte>& from,
                const weft::Buffer<std::byte>& to) {
  weft::Communicator& comm = context.comm;
  const Index size = size_of(context.config.type);
  const Index columns = std::min(static_cast<Index>(bytes) / size * size, widest_row);
  const Index rows = static_cast<Index>(bytes) / std::max<Index>(columns, 1);
  const auto matrix_in = [&](const weft::Buffer<std::byte>& buffer) {
    return view(weft::device::symmetric(buffer, comm), rows, columns);
  };
  const TileMove move{matrix_in(from), matrix_in(to),
                      context.config.collective == Collective::tile_put};
  Result result;
  result.bytes = rows * columns;
  result.count = result.bytes / size;
  const Contestants contestants{
      {"weft",
       [&] { with_backend(comm, [&](auto on) { move_tiles<on()>(move, comm, context.stream); }); }},
      {"copy",
       [&] { weft::copy_bytes(from.data(), to.data(), result.bytes, comm, context.stream); }}};

  const Patterns patterns(context, result.bytes, fresh_seed());
  patterns.fill(from.data());
  patterns.poison(to.data());
  contestants.at("weft")();
  const int source = (comm.rank() + (move.puts ? comm.size() - 1 : 1)) % comm.size();
  const auto count = static_cast<Index>(result.count);
  const std::array pieces{Piece{{1, count}, 0, count, source, 0, count}};
  result.wrong = sum_over_ranks(patterns.count_wrong(to.data(), pieces));
  result.record(context, race(context, contestants));
  return result;
}

}  // namespace

void run_tile_cases(const Context& context, const std::function<void(const Result&)>& report) {
  const std::vector<std::size_t>& sizes = context.config.sizes;
  const auto from = context.comm.allocate<std::byte>(sizes.back());
  const auto to = context.comm.allocate<std::byte>(sizes.back());
  for (const std::size_t bytes : sizes) report(run_case(context, bytes, from, to));
}

}  // namespace bench
