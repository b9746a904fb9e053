#include "bench/traffic.hpp"

#include <numeric>

#include "bench/reference.hpp"

namespace bench {

std::vector<std::size_t> Traffic::counts() const {
  // Uneven blocks run from about half of the mean to one and a half times it.
  const std::size_t step = has(Kind::uneven) ? count / ranks / 2 : 0;
  std::vector<std::size_t> all(ranks);
  for (int peer = 0; peer < ranks; ++peer) {
    const int place = has(Kind::deals) ? (rank + peer) % ranks : peer;
    all[peer] = count + 2 * step * place - step * (ranks - 1);
  }
  return all;
}

std::vector<std::size_t> Traffic::offsets() const {
  const std::vector<std::size_t> sizes = counts();
  std::vector<std::size_t> all(ranks);
  std::exclusive_scan(sizes.begin(), sizes.end(), all.begin(), std::size_t{0});
  return all;
}

weft::Reduction Traffic::reduction() const {
  if (op != weft::Op::premultiplied_sum) return op;
  return weft::visit(type, [&]<class T>(T) {
    return weft::premultiplied_sum(T(static_cast<Wide<T>>(scale_of(rank))));
  });
}

}  // namespace bench
