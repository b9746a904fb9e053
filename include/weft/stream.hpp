#pragma once

#include <memory>
#include <utility>

struct CUstream_st;
struct ihipStream_t;

namespace weft {

/// A cudaStream_t or hipStream_t, not owned. The CPU back end ignores it.
class Stream {
 public:
  /// The default stream.
  constexpr Stream() = default;
  constexpr Stream(CUstream_st* stream) : handle_(stream) {}
  constexpr Stream(ihipStream_t* stream) : handle_(stream) {}

  template <class VendorStream>
  [[nodiscard]] VendorStream as() const {
    return static_cast<VendorStream>(handle_);
  }

  friend constexpr bool operator==(Stream, Stream) = default;

 private:
  void* handle_ = nullptr;
};

/// A stream from Communicator::create_stream, destroyed with the last copy of this object.
class OwnedStream {
 public:
  OwnedStream() = default;
  OwnedStream(Stream stream, std::shared_ptr<void> owner)
      : stream_(stream), owner_(std::move(owner)) {}

  operator Stream() const { return stream_; }

 private:
  Stream stream_;
  std::shared_ptr<void> owner_;
};

}  // namespace weft
