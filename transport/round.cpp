#include "transport/round.hpp"

#include <utility>

#include "src/hosts.hpp"
#include "src/text.hpp"

namespace weft {

bool is_genuine(const Request& request, const Invitation::Secret& password) {
  return request.password == password && request.rank >= 0 && request.rank < request.size &&
         request.size <= max_job_ranks && request.bytes <= request.data.size();
}

void Round::take(const Request& request) {
  if (size_ == 0) size_ = request.size;
  if (parts_.contains(request.rank)) {
    fail(ErrorCode::invalid_argument, "two callers say that they are rank ", request.rank);
  }
  if (request.size != size_) {
    fail(ErrorCode::invalid_argument, "size is ", request.size, " on rank ", request.rank, ", but ",
         size_, " on the ranks before it");
  }
  if (!parts_.empty() && parts_.begin()->second.size() != request.bytes) {
    fail(ErrorCode::mismatch, "rank ", request.rank, " runs another version of Weft");
  }
  parts_[request.rank].assign(request.data.data(), request.data.data() + request.bytes);
}

std::string Round::absentees() const {
  std::string late;
  for (int rank = 0; rank < size_; ++rank) {
    if (!parts_.contains(rank)) late += concat(late.empty() ? "" : " and ", "rank ", rank);
  }
  return late;
}

std::vector<std::byte> Round::finish() {
  std::vector<std::byte> all;
  for (const auto& [rank, part] : std::exchange(parts_, {})) {
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

}  // namespace weft
