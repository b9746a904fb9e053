#include <algorithm>
#include <cstring>
#include <random>
#include <type_traits>

#include "bench/bench.hpp"
#include "bench/rivals.hpp"

namespace bench {

namespace {

/// A buffer repeats this many random values, which makes a gigabyte quick to fill and to check.
/// It is prime, so no misplaced chunk lines up with it.
constexpr std::size_t period = 65521;

using Pattern = std::vector<std::byte>;

template <class T>
using Wide = std::conditional_t<std::is_class_v<T>, float, T>;

template <class T>
std::vector<T> random_values(std::uint64_t seed, std::size_t count) {
  std::mt19937_64 random(seed);
  std::uniform_real_distribution<double> uniform(std::is_integral_v<T> ? 0 : -100, 100);
  std::vector<T> values(count);
  for (T& value : values) value = T(static_cast<Wide<T>>(uniform(random)));
  return values;
}

/// One pattern for each rank, and then their sum.
std::vector<Pattern> make_patterns(weft::Type type, int ranks, std::size_t count) {
  const std::uint64_t seed = fresh_seed();
  return weft::visit(type, [&]<class T>(T) {
    const auto as_pattern = [](const std::vector<T>& values) {
      const auto* bytes = reinterpret_cast<const std::byte*>(values.data());
      return Pattern(bytes, bytes + values.size() * sizeof(T));
    };
    std::vector<Pattern> patterns;
    std::vector<Wide<T>> sums(count);
    for (int rank = 0; rank < ranks; ++rank) {
      const std::vector<T> values = random_values<T>(seed + rank, count);
      for (std::size_t i = 0; i < count; ++i) sums[i] += static_cast<Wide<T>>(values[i]);
      patterns.push_back(as_pattern(values));
    }
    patterns.push_back(as_pattern(std::vector<T>(sums.begin(), sums.end())));
    return patterns;
  });
}

void fill(const Context& context, void* buffer, std::size_t bytes, const Pattern& pattern) {
  auto* start = static_cast<std::byte*>(buffer);
  context.upload(pattern.data(), start, std::min(bytes, pattern.size()));
  for (std::size_t done = pattern.size(); done < bytes; done *= 2) {
    weft::copy(start, start + done, std::min(done, bytes - done), context.comm, context.stream);
  }
}

/// Compares with the endless repetition of `pattern`, from its byte `phase` on.
std::int64_t count_wrong(const Context& context, const std::byte* buffer, std::size_t bytes,
                         const Pattern& pattern, std::size_t phase) {
  const std::size_t element = weft::size_of(context.config.type);
  std::int64_t wrong = 0;
  for (std::size_t done = 0; done < bytes;) {
    const std::vector<std::byte> got =
        context.download(buffer + done, std::min<std::size_t>(bytes - done, 16 << 20));
    for (std::size_t at = 0; at < got.size();) {
      const std::size_t into = (phase + done + at) % pattern.size();
      const std::size_t run = std::min(pattern.size() - into, got.size() - at);
      const auto differ = [&](std::size_t first, std::size_t length) {
        return std::memcmp(&got[at + first], &pattern[into + first], length) != 0;
      };
      if (differ(0, run)) {
        for (std::size_t i = 0; i < run; i += element) wrong += differ(i, element) ? 1 : 0;
      }
      at += run;
    }
    done += got.size();
  }
  return wrong;
}

std::int64_t check(const Context& context, const Traffic& traffic, const std::byte* recv,
                   const std::vector<Pattern>& patterns) {
  const std::size_t block = traffic.bytes(false);
  if (traffic.collective == Collective::all_reduce) {
    return count_wrong(context, recv, block, patterns.back(), 0);
  }
  const bool dealt = traffic.collective == Collective::all_to_all;
  std::int64_t wrong = 0;
  for (int sender = 0; sender < traffic.ranks; ++sender) {
    wrong += count_wrong(context, recv + sender * block, block, patterns[sender],
                         dealt ? context.comm.rank() * block : 0);
  }
  return wrong;
}

}  // namespace

Result run_plain_case(const Context& context, std::size_t bytes) {
  const Config& config = context.config;
  const int ranks = context.comm.size();
  // As in nccl-tests, the size is that of the larger buffer.
  const std::size_t blocks = config.collective == Collective::all_reduce ? 1 : ranks;
  const Traffic traffic{config.collective, config.type, bytes / weft::size_of(config.type) / blocks,
                        ranks};
  const auto send = context.allocate(traffic.send_bytes());
  const auto recv = context.allocate(traffic.recv_bytes());
  const auto patterns = make_patterns(config.type, ranks, std::min(period, bytes + 1));
  const Pattern& mine = patterns[context.comm.rank()];
  fill(context, send.data(), send.bytes(), mine);
  fill(context, recv.data(), recv.bytes(), Pattern(period, std::byte{0xff}));

  Contestants contestants{
      {"weft", [&] { context.run_collective(send.data(), recv.data(), traffic.count); }}};
  contestants["weft"]();
  Result result;
  result.bytes = traffic.recv_bytes();
  result.wrong = sum_over_ranks(check(context, traffic, recv.data(), patterns));

  for (const auto& [name, prepare] : context.rivals.collectives) {
    const RivalCollective rival = prepare(traffic);
    fill(context, rival.send.get(), send.bytes(), mine);
    contestants[name] = [rival] { rival.run(); };
  }
  result.peers = race(context, contestants);
  result.us = result.peers.extract("weft").mapped();
  return result;
}

}  // namespace bench
