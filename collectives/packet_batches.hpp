#pragma once

#include <algorithm>
#include <span>

#include "collectives/plain_job.hpp"

namespace weft {

/// How many of the first calls fit one job.
template <int Capacity>
int calls_that_fit(std::span<const PacketCall> calls) {
  int count = 0;
  for (int items = 0; count < std::min<Index>(Capacity, std::ssize(calls)); ++count) {
    items += calls[count].items;
    if (items > PacketJob<Capacity>::most_items) break;
  }
  return count;
}

template <int Capacity>
PacketJob<Capacity> make_packet_job(const device::Peers& peers, std::span<const PacketCall> calls) {
  PacketJob<Capacity> job{peers, 0, 0, {}, {}};
  for (int i = 0; i < std::ssize(calls); ++i) {
    job.calls[i] = calls[i];
    job.calls[i].first_item = job.items;
    if constexpr (Capacity > 1) std::fill_n(&job.call_of_item[job.items], calls[i].items, i);
    job.items += calls[i].items;
  }
  job.teams = std::min(job.items, peers.mailboxes.teams);
  return job;
}

/// Hands `launch` the calls in as few jobs as possible, each of the smallest size that holds it: a
/// kernel's parameters cost time whether they are used or not.
template <int Few, int Many, class Launch>
void launch_in_batches(const device::Peers& peers, std::span<const PacketCall> calls,
                       const Launch& launch) {
  while (!calls.empty()) {
    const auto batch = calls.first(std::max(1, calls_that_fit<Many>(calls)));
    if (batch.size() == 1) {
      launch(make_packet_job<1>(peers, batch));
    } else if (calls_that_fit<Few>(batch) == std::ssize(batch)) {
      launch(make_packet_job<Few>(peers, batch));
    } else {
      launch(make_packet_job<Many>(peers, batch));
    }
    calls = calls.subspan(batch.size());
  }
}

}  // namespace weft
