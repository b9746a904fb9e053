#include <algorithm>
#include <type_traits>

#include "collectives/rail.hpp"

namespace weft {

namespace {

/// Up to here a message costs its latency, so the tree's few messages beat the fewest bytes.
constexpr Index short_train_bytes = 32 << 10;
/// A shorter slice is not worth a rail of its own.
constexpr Index least_slice_bytes = 8 << 10;

/// The first ranks of each host, as many as the smallest has, are its *agents*. The pieces of the
/// blocks are coupled as *cars* into a train for each. Neighbours load the agents' trains, which
/// cross the network on their rails, and then unload them.
class TrainPlanner {
 public:
  TrainPlanner(const Terrain& terrain, const Cargo& cargo, const Rect& piece, int bay)
      : terrain_(terrain),
        hosts_(terrain.hosts),
        cargo_(cargo),
        rank_(terrain.rank),
        place_(hosts_.place_of(rank_)),
        trip_(terrain, cargo, bay),
        lengths_(hosts_.fewest()),
        stretches_(hosts_.count() + 1) {
    cargo.form == Cargo::whole ? couple_slices(piece) : couple_blocks(piece);
    room_ = std::ranges::max(lengths_);
    length_ = place_ < hosts_.fewest() ? lengths_[place_] : 0;
    train_ = trip_.take_wire(room_);
  }

  Trip plan() {
    trip_.meet();
    cargo_.reduces() ? load_sums() : load_copies();
    if (is_scattered_among_agents()) {
      cross_to_own_output();
      return trip_.finish();
    }
    const Index result = cargo_.reduces() ? cross_with_sums() : cross_with_copies();
    trip_.meet();
    for (const Car& car : cars_) {
      const bool is_mine = cargo_.form != Cargo::scattered || car.owner == rank_;
      if (!is_mine) continue;
      trip_.deliver(trip_.shelf_of(car.agent, result + car.offset),
                    clipped(cargo_.received_from(car.owner), car.piece));
    }
    return trip_.finish();
  }

 private:
  struct Car {
    int owner;  ///< Whose block it is; of a whole, the source or any.
    int agent;
    Rect piece;
    Index offset;
  };

  void couple(int owner, int agent, const Rect& piece) {
    cars_.push_back({owner, agent, piece, lengths_[agent]});
    lengths_[agent] += trip_.room_for(piece);
  }

  void couple_slices(const Rect& piece) {
    const Index bytes = piece.shape().elements() * cargo_.element_bytes();
    const Index slices = std::clamp<Index>(bytes / least_slice_bytes, 1, hosts_.fewest());
    for (int agent = 0; agent < slices; ++agent) {
      couple(cargo_.source.value_or(0), agent, slice_of(piece, agent, slices));
    }
  }

  void couple_blocks(const Rect& piece) {
    for (int host = 0; host < hosts_.count(); ++host) {
      const std::vector<Index> before = lengths_;
      for (const int owner : hosts_.members(host)) {
        const Matrix& block =
            cargo_.reduces() ? cargo_.sent_to(owner) : cargo_.received_from(owner);
        couple(owner, hosts_.place_of(owner) % hosts_.fewest(),
               intersect(piece, all_of(block.shape())));
      }
      for (int agent = 0; agent < hosts_.fewest(); ++agent) {
        longest_stretch_ = std::max(longest_stretch_, lengths_[agent] - before[agent]);
      }
      if (place_ < hosts_.fewest()) stretches_[host + 1] = lengths_[place_];
    }
  }

  /// Of a whole: all of it is one host's stretch, or else each has an equal one.
  void divide(std::optional<int> only_host) {
    longest_stretch_ =
        only_host ? room_ : round_up(ceil_div<Index>(room_, hosts_.count()), depot_alignment);
    for (int host = 0; host <= hosts_.count(); ++host) {
      const Index before = only_host ? Index{host > *only_host} : host;
      stretches_[host] = std::min(before * longest_stretch_, length_);
    }
  }

  [[nodiscard]] Matrix sent(const Car& car) const {
    return clipped(cargo_.sent_to(car.owner), car.piece);
  }

  /// Floats are divided before they are rounded, so that no host's sum overflows.
  [[nodiscard]] bool divides_first() const {
    return visit(cargo_.type, [](auto tag) { return !std::is_integral_v<decltype(tag)>; });
  }

  void load_sums() {
    const auto neighbours = std::ssize(hosts_.neighbours(rank_));
    const Op op = cargo_.reduction.op;
    const Index inboxes = trip_.take_shelf(neighbours * room_);
    const Index scales = trip_.take_shelf(neighbours * 8);
    for (int agent = 0; agent < hosts_.fewest() && op == Op::premultiplied_sum; ++agent) {
      trip_.store_scale(trip_.shelf_of(agent, scales + place_ * Index{8}));
    }
    for (const Car& car : cars_) {
      if (car.agent == place_) continue;
      std::byte* const inbox = trip_.shelf_of(car.agent, inboxes + place_ * room_ + car.offset);
      trip_.copy(sent(car), TripWriter::dense(inbox, sent(car)));
    }
    neighbours > 1 ? trip_.meet() : trip_.pause();
    // An agent needs no inbox for itself, so its sums are kept there if the wire is across a bus.
    kept_ = terrain_.depot.wire_is_open ? train_ : trip_.own_shelf(inboxes + place_ * room_);
    for (const Car& car : cars_) {
      if (car.agent != place_) continue;
      const bool stays =
          cargo_.form == Cargo::scattered && !sums_by_tree() && hosts_.together(car.owner, rank_);
      trip_.fold({trip_.own_shelf(inboxes + car.offset), room_, neighbours, place_, sent(car),
                  trip_.own_shelf(scales)},
                 kept_ + car.offset, op == Op::average && !divides_first() ? Op::sum : op,
                 hosts_.ranks(), stays || kept_ == train_ ? nullptr : train_ + car.offset);
    }
  }

  void load_copies() {
    const auto is_handed_over = [&](const Car& car) {
      return hosts_.together(car.owner, rank_) && hosts_.place_of(car.owner) != car.agent;
    };
    const Index inbox = trip_.take_shelf(room_);
    for (const Car& car : cars_) {
      if (car.owner != rank_) continue;
      std::byte* const train = is_handed_over(car) ? trip_.shelf_of(car.agent, inbox) : train_;
      trip_.copy(sent(car), TripWriter::dense(train + car.offset, sent(car)));
    }
    if (std::ranges::none_of(cars_, is_handed_over)) return;
    trip_.meet();
    for (const Car& car : cars_) {
      if (car.agent != place_ || !is_handed_over(car)) continue;
      const Index bytes = car.piece.shape().elements() * cargo_.element_bytes();
      trip_.copy(TripWriter::flat(trip_.own_shelf(inbox + car.offset), bytes),
                 TripWriter::flat(train_ + car.offset, bytes));
    }
  }

  [[nodiscard]] Rail rail() {
    const Op op = cargo_.reduction.op;
    const bool sums = op == Op::average || op == Op::premultiplied_sum;
    return {terrain_, trip_, room_, sums ? Op::sum : op,
            op == Op::average && !divides_first() ? hosts_.ranks() : 1};
  }

  [[nodiscard]] bool is_short() const { return room_ <= short_train_bytes; }

  [[nodiscard]] bool sums_by_tree() const {
    if (cargo_.form != Cargo::whole) return is_short() && terrain_.tree.height() > 1;
    return hosts_.count() == 2 ? !cargo_.destination : is_short();
  }

  void combine_stretches(const Matrix& to) {
    rail().combine_stretches(train_, kept_, stretches_, longest_stretch_, to);
  }

  [[nodiscard]] Matrix own_stretch_of(std::byte* train) const {
    const int host = hosts_.host_of(rank_);
    return TripWriter::flat(train + stretches_[host], stretches_[host + 1] - stretches_[host]);
  }

  /// Then each ends up with its own block, and neighbours need not meet again.
  [[nodiscard]] bool is_scattered_among_agents() const {
    return cargo_.form == Cargo::scattered && !sums_by_tree() &&
           std::ssize(hosts_.neighbours(rank_)) == hosts_.fewest();
  }

  void cross_to_own_output() {
    const Matrix output =
        clipped(cargo_.received_from(rank_), std::ranges::find(cars_, rank_, &Car::owner)->piece);
    const bool is_dense =
        output.column_stride == 1 && (output.rows == 1 || output.row_stride == output.columns);
    const bool takes_sums = is_dense && !cargo_.accumulates;
    std::byte* const sums = takes_sums ? static_cast<std::byte*>(output.data)
                                       : trip_.own_shelf(trip_.take_shelf(longest_stretch_));
    combine_stretches(TripWriter::flat(sums, bytes_of(output)));
    if (!takes_sums) trip_.deliver(sums, output);
  }

  /// These two return where the finished train lies on the agents' shelves.
  Index cross_with_sums() {
    if (sums_by_tree() || cargo_.form != Cargo::whole) {
      const Index result = trip_.take_shelf(room_);
      sums_by_tree() ? rail().combine_all(train_, kept_, length_, trip_.own_shelf(result))
                     : combine_stretches(own_stretch_of(trip_.own_shelf(result)));
      return result;
    }
    const bool of_two = hosts_.count() == 2;
    const int root_host = hosts_.host_of(cargo_.destination.value_or(0));
    const auto wants = [&](int host) { return !cargo_.destination || host == root_host; };
    divide(of_two ? std::optional(root_host) : std::nullopt);
    combine_stretches(own_stretch_of(train_));
    if (!of_two) rail().spread(train_, stretches_, wants);
    return trip_.show(train_, wants(hosts_.host_of(rank_)) ? length_ : 0, room_);
  }

  Index cross_with_copies() {
    const int source = cargo_.source ? hosts_.host_of(*cargo_.source) : -1;
    const bool by_tree = is_short() || hosts_.count() == 2;
    if (cargo_.source) divide(by_tree ? std::optional(source) : std::nullopt);
    if (by_tree) {
      rail().spread_by_tree(train_, stretches_);
    } else {
      if (cargo_.source) rail().deal(train_, stretches_, source);
      rail().spread(train_, stretches_, [&](int host) { return host != source; });
    }
    return trip_.show(train_, length_, room_);
  }

  const Terrain& terrain_;
  const Hosts& hosts_;
  const Cargo& cargo_;
  int rank_;
  int place_;
  TripWriter trip_;
  std::vector<Car> cars_;
  std::vector<Index> lengths_;  ///< Of each agent's train.
  Index room_ = 0;              ///< For the longest.
  Index longest_stretch_ = 0;
  // This rank's own train.
  Rail::Stretches stretches_;
  Index length_ = 0;
  std::byte* train_ = nullptr;
  std::byte* kept_ = nullptr;
};

}  // namespace

Trip plan_trip_by_train(const Terrain& terrain, const Cargo& cargo, const Rect& piece, int bay) {
  return TrainPlanner(terrain, cargo, piece, bay).plan();
}

}  // namespace weft
