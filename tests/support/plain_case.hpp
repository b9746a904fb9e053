#pragma once

#include <array>
#include <optional>
#include <ostream>

#include "tests/support/pattern.hpp"

namespace test {

enum class Plain {
  all_reduce,
  all_gather,
  all_to_all,
  reduce_scatter,
  broadcast,
  reduce,
  gather,
  scatter
};

inline constexpr std::array all_plain{Plain::all_reduce,     Plain::all_gather, Plain::all_to_all,
                                      Plain::reduce_scatter, Plain::broadcast,  Plain::reduce,
                                      Plain::gather,         Plain::scatter};
inline constexpr std::array all_reducing{Plain::all_reduce, Plain::reduce_scatter, Plain::reduce};
inline constexpr std::array all_rooted{Plain::broadcast, Plain::reduce, Plain::gather,
                                       Plain::scatter};
inline constexpr std::array all_strided{Plain::all_reduce, Plain::all_gather, Plain::all_to_all,
                                        Plain::reduce_scatter};

/// Whether one of its buffers holds `count` elements for each rank.
bool has_blocks(Plain collective);

/// What a strided form takes instead of a count.
struct Strided {
  static constexpr Index most_padding = 64;

  weft::Shape whole;
  weft::Axis axis = weft::Axis::rows;
  Index send_padding = 0;  ///< Elements after each row; the paddings may differ by rank.
  Index recv_padding = 0;
};

struct PlainCase {
  static constexpr Index most_shift = 256;

  Plain collective = Plain::all_reduce;
  Index count = 0;
  weft::Type type = weft::Type::fp32;
  weft::Op op = weft::Op::sum;
  Home send_home = Home::heap;
  Home recv_home = Home::heap;
  Index send_shift = 0;  ///< In bytes. The shifts, and the next two flags, may differ by rank.
  Index recv_shift = 0;
  bool in_place = false;         ///< An all-to-all never is.
  bool null_if_ignored = false;  ///< For the pointer that only the root needs.
  bool scale_on_device = false;
  bool fp32_scale = false;  ///< If the elements are narrower floats.
  int root = 0;
  Payload payload = Payload::random;
  std::optional<Strided> strided{};
};

std::ostream& operator<<(std::ostream& out, const PlainCase& c);

/// The buffers of one call, with data of its own. Making one is collective over `comm` alone.
///
/// Every collective is seen as a whole matrix, of which each rank has one part before the call and
/// another after it.
class PlainCall {
 public:
  PlainCall(weft::Communicator& comm, const PlainCase& c);

  /// Gives the call new data, and poisons its output. A scale changes if it is on the device.
  void refill();
  /// Makes the call and nothing else, so it may be grouped or captured.
  void enqueue(weft::Stream stream = {});
  [[nodiscard]] Index input_bytes() const;
  /// Overwrites the input in stream order, unless the call is in place.
  void spoil_input(const void* junk, weft::Stream stream = {});
  /// Compares with a scalar reference. The input must be as it was.
  [[nodiscard]] testing::AssertionResult is_exact(weft::Stream stream = {});
  /// Whether the buffers are as `refill` left them.
  [[nodiscard]] testing::AssertionResult is_untouched(weft::Stream stream = {}) const;

 private:
  /// A rank's part of the whole matrix, in memory.
  struct Side {
    weft::Rect rect;
    Index stride;
    Guarded memory;
  };

  [[nodiscard]] Side make_side(std::optional<weft::Axis> divided, Index padding, Home home,
                               Index shift) const;
  /// Where the input and the output are; in place, both lie in the larger side.
  [[nodiscard]] Side& input();
  [[nodiscard]] Side& output();
  [[nodiscard]] weft::Matrix view(const Side& side, const weft::Rect& rect) const;
  void write(const Pattern& pattern, Side& side, const weft::Rect& rect) const;

  [[nodiscard]] Pattern sent_by(int sender) const;
  [[nodiscard]] Pattern combined() const;
  void set_reduction();

  weft::Communicator& comm_;
  PlainCase case_;
  weft::Shape whole_;
  Side send_, recv_;
  weft::Buffer<std::byte> scale_;
  weft::Reduction reduction_;
  int call_ = 0;
  int scale_call_ = 0;
  bool spoilt_ = false;
};

}  // namespace test
