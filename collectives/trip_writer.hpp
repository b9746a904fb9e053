#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "collectives/trip.hpp"

namespace weft {

/// A piece of a block that lies dense in the depot begins on a multiple of this.
inline constexpr Index depot_alignment = 64;

inline Matrix clipped(const Matrix& block, const Rect& piece) {
  const Rect inside = intersect(piece, all_of(block.shape()));
  return block.part(inside.empty() ? Rect{} : inside);
}

inline Index bytes_of(const Matrix& view) { return view.shape().elements() * size_of(view.type); }

/// One of `count` slices of a piece, of which the first is the largest.
inline Rect slice_of(const Rect& piece, Index number, Index count) {
  if (piece.rows >= count) {
    const Index rows = ceil_div(piece.rows, count);
    return intersect(piece, {piece.row + number * rows, piece.column, rows, piece.columns});
  }
  const Index columns = round_up(ceil_div(piece.columns, count), depot_alignment);
  return intersect(piece, {piece.row, piece.column + number * columns, piece.rows, columns});
}

/// What a fold combines: `count` dense terms, of which `own` stands in for one.
struct Terms {
  std::byte* first;
  Index step;
  Index count;
  Index own_term;
  Matrix own;
  const std::byte* scales = nullptr;
};

/// Hands out a trip's room in the depot, and notes down its steps. Empty ones are left out.
class TripWriter {
 public:
  TripWriter(const Terrain& terrain, const Cargo& cargo, int bay)
      : depot_(terrain.depot),
        cargo_(cargo),
        place_(terrain.hosts.place_of(terrain.rank)),
        shelf_end_(bay * Depot::bay_bytes),
        wire_end_(shelf_end_) {}

  [[nodiscard]] Index room_for(const Rect& piece) const {
    return round_up(piece.shape().elements() * cargo_.element_bytes(), depot_alignment);
  }

  /// Neighbours must ask for the same sizes in the same order, to get the same offsets.
  Index take_shelf(Index bytes) { return take(shelf_end_, bytes); }
  std::byte* take_wire(Index bytes) { return depot_.wire + take(wire_end_, bytes); }

  [[nodiscard]] std::byte* shelf_of(int place, Index offset) const {
    return depot_.shelves.at(place) + offset;
  }
  [[nodiscard]] std::byte* own_shelf(Index offset) const { return shelf_of(place_, offset); }

  /// The offset on the shelf at which neighbours find what lies on the wire.
  Index show(std::byte* on_wire, Index bytes, Index room) {
    if (depot_.wire_is_open) return Depot::bytes + (on_wire - depot_.wire);
    const Index offset = take_shelf(room);
    copy(flat(on_wire, bytes), flat(own_shelf(offset), bytes));
    return offset;
  }

  static Matrix flat(std::byte* data, Index bytes) { return {data, Type::uint8, 1, bytes, bytes}; }
  static Matrix dense(std::byte* data, const Matrix& like) {
    return {data, like.type, like.rows, like.columns, like.columns};
  }

  void copy(const Matrix& from, const Matrix& to) {
    const bool by_rows = from.columns == 1 || (from.column_stride == 1 && to.column_stride == 1);
    add(haul_of(by_rows ? Haul::copy : Haul::spread, from, to));
  }

  /// Into the cargo's output.
  void deliver(std::byte* from, const Matrix& to) {
    if (!cargo_.accumulates) return copy(dense(from, to), to);
    add(haul_of(Haul::accumulate, dense(from, to), to));
  }

  void fold(const Terms& terms, std::byte* to, Op op, int divisor, std::byte* also = nullptr) {
    Haul haul = haul_of(Haul::fold, dense(terms.first, terms.own), dense(to, terms.own));
    haul.from.step = terms.step;
    haul.own = lines_of(terms.own);
    haul.scales = reinterpret_cast<const std::uint64_t*>(terms.scales);
    haul.also = also;
    haul.terms = static_cast<std::int16_t>(terms.count);
    haul.own_term = static_cast<std::int16_t>(terms.own_term);
    haul.divisor = static_cast<std::int16_t>(divisor);
    haul.op = op;
    add(haul);
  }

  void store_scale(std::byte* to) { add(haul_of(Haul::scale, flat(to, 8), flat(to, 8))); }

  void send(int peer, std::byte* data, Index bytes) {
    if (bytes > 0) trip_.emplace_back(posting(device::Order::send, peer, data, bytes));
  }
  void receive(int peer, std::byte* data, Index bytes) {
    if (bytes > 0) trip_.emplace_back(posting(device::Order::receive, peer, data, bytes));
  }

  void meet() { trip_.emplace_back(Meeting{}); }
  void pause() { trip_.emplace_back(Pause{}); }
  void wave() { trip_.emplace_back(Wave{}); }

  Trip finish() { return std::move(trip_); }

  static Posting posting(device::Order::Kind kind, int peer, std::byte* data, Index bytes) {
    Posting posting{{}, kind};
    posting.message.data = data;
    posting.message.bytes = bytes;
    posting.message.peer = peer;
    return posting;
  }

 private:
  static Index take(Index& end, Index bytes) {
    return std::exchange(end, end + round_up(bytes, depot_alignment));
  }

  static Haul::Lines lines_of(const Matrix& matrix) {
    const Index unit = size_of(matrix.type);
    return {static_cast<std::byte*>(matrix.data), matrix.rows > 1 ? matrix.row_stride * unit : 0,
            matrix.column_stride * unit};
  }

  static Haul haul_of(Haul::Kind kind, const Matrix& from, const Matrix& to) {
    Haul haul{};
    haul.kind = kind;
    haul.from = lines_of(from);
    haul.to = lines_of(to);
    haul.element_bytes = static_cast<std::uint8_t>(size_of(to.type));
    haul.rows = static_cast<int>(to.rows);
    haul.bytes = static_cast<int>(to.columns) * haul.element_bytes;
    return haul;
  }

  /// Rows that follow each other everywhere become one, which needs less arithmetic.
  void add(Haul haul) {
    if (haul.rows <= 0 || haul.bytes <= 0) return;
    const bool is_dense = haul.from.pitch == haul.bytes && haul.to.pitch == haul.bytes &&
                          (haul.kind == Haul::copy || haul.own.pitch == haul.bytes);
    if (is_dense) haul.bytes *= std::exchange(haul.rows, 1);
    trip_.emplace_back(haul);
  }

  const Depot& depot_;
  const Cargo& cargo_;
  int place_;
  Index shelf_end_;
  Index wire_end_;
  Trip trip_;
};

}  // namespace weft
