#include "collectives/rail.hpp"

namespace weft {

namespace {

Index length_of(const Rail::Stretches& stretches, Range hosts) {
  return stretches[hosts.first + hosts.count] - stretches[hosts.first];
}

}  // namespace

Rail::Rail(const Terrain& terrain, TripWriter& trip, Index room, Op op, int divisor)
    : hosts_(terrain.hosts),
      tree_(terrain.tree),
      trip_(trip),
      host_(hosts_.host_of(terrain.rank)),
      place_(hosts_.place_of(terrain.rank)),
      room_(room),
      op_(op),
      divisor_(divisor) {}

template <class Receive>
void Rail::meet_siblings(int depth, std::byte* own, Index bytes, const Receive& receive) {
  const auto nodes = tree_.level(depth);
  const Index self = tree_.node_of(host_, depth);
  const Range siblings = tree_.children(tree_.node_of(host_, depth - 1), depth - 1);
  for (Index number = 0; number < siblings.count; ++number) {
    if (siblings.first + number == self) continue;
    const Range node = nodes[siblings.first + number];
    receive(number, node, rank_on(HostTree::counterpart(host_, nodes[self], node)));
    for (Index host = node.first; host < node.first + node.count; ++host) {
      if (HostTree::counterpart(host, node, nodes[self]) == host_) {
        trip_.send(rank_on(host), own, bytes);
      }
    }
  }
  trip_.wave();
}

void Rail::combine_all(std::byte* train, std::byte* kept, Index bytes, std::byte* to) {
  std::byte* const terms = trip_.take_wire(std::min<Index>(HostTree::fan, hosts_.count()) * room_);
  for (int depth = tree_.height(); depth > 0; --depth) {
    meet_siblings(depth, train, bytes, [&](Index number, Range, int peer) {
      trip_.receive(peer, terms + number * room_, bytes);
    });
    const Range siblings = tree_.children(tree_.node_of(host_, depth - 1), depth - 1);
    fold({terms, room_, siblings.count, tree_.node_of(host_, depth) - siblings.first,
          TripWriter::flat(depth == tree_.height() ? kept : train, bytes)},
         depth == 1 ? to : train, depth - 1);
  }
}

void Rail::combine_stretches(std::byte* train, std::byte* kept, const Stretches& stretches,
                             Index longest, const Matrix& to) {
  const Index bytes = length_of(stretches, {host_, 1});
  std::byte* terms = trip_.take_wire(hosts_.count() * longest);
  for (int step = 1; step < hosts_.count(); ++step) {
    const int from = (host_ + hosts_.count() - step) % hosts_.count();
    const int next = (host_ + step) % hosts_.count();
    trip_.receive(rank_on(from), terms + from * longest, bytes);
    trip_.send(rank_on(next), train + stretches[next], length_of(stretches, {next, 1}));
  }
  trip_.wave();
  const Matrix own = TripWriter::flat(kept + stretches[host_], to.columns);
  for (int depth = tree_.height() - 1; depth >= 0; --depth) {
    const auto nodes = std::ssize(tree_.level(depth));
    std::byte* const sums = depth == 0 ? static_cast<std::byte*>(to.data)
                                       : trip_.own_shelf(trip_.take_shelf(nodes * longest));
    for (Index node = 0; node < nodes; ++node) {
      const Range children = tree_.children(node, depth);
      const Index own_term = depth == tree_.height() - 1 ? host_ - children.first : -1;
      fold({terms + children.first * longest, longest, children.count, own_term, own},
           sums + node * longest, depth);
    }
    trip_.pause();
    terms = sums;
  }
}

void Rail::spread_by_tree(std::byte* train, const Stretches& stretches) {
  for (int depth = tree_.height(); depth > 0; --depth) {
    const Range own = tree_.level(depth)[tree_.node_of(host_, depth)];
    meet_siblings(depth, train + stretches[own.first], length_of(stretches, own),
                  [&](Index, Range node, int peer) {
                    trip_.receive(peer, train + stretches[node.first], length_of(stretches, node));
                  });
  }
}

void Rail::spread(std::byte* train, const Stretches& stretches,
                  const std::function<bool(int)>& wants) {
  for (int step = 1; step < hosts_.count(); ++step) {
    const int from = (host_ + hosts_.count() - step) % hosts_.count();
    const int next = (host_ + step) % hosts_.count();
    if (wants(host_)) {
      trip_.receive(rank_on(from), train + stretches[from], length_of(stretches, {from, 1}));
    }
    if (wants(next)) {
      trip_.send(rank_on(next), train + stretches[host_], length_of(stretches, {host_, 1}));
    }
  }
  trip_.wave();
}

void Rail::deal(std::byte* train, const Stretches& stretches, int source) {
  for (int host = 0; host < hosts_.count(); ++host) {
    if (host == source) continue;
    const Index bytes = length_of(stretches, {host, 1});
    if (host_ == source) trip_.send(rank_on(host), train + stretches[host], bytes);
    if (host_ == host) trip_.receive(rank_on(source), train + stretches[host], bytes);
  }
  trip_.wave();
}

void Rail::fold(const Terms& terms, std::byte* to, int depth) {
  trip_.fold(terms, to, depth == 0 && divisor_ > 1 ? Op::average : op_, divisor_);
}

/// With an empty train, any rank will do.
int Rail::rank_on(Index host) const {
  const auto members = hosts_.members(static_cast<int>(host));
  return members[place_ % members.size()];
}

}  // namespace weft
