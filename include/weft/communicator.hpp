#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weft/buffer.hpp"
#include "weft/devices.hpp"
#include "weft/error.hpp"
#include "weft/export.hpp"
#include "weft/options.hpp"
#include "weft/registration.hpp"
#include "weft/stream.hpp"

namespace weft {

namespace detail {
struct State;
}

/// How data gets from one rank to another.
enum class Path {
  direct,       ///< Each maps the other's device memory.
  host_memory,  ///< They share a host, but their devices cannot map each other.
  network,
};

WEFT_API std::string_view to_string(Path path);

/// A group of ranks with a symmetric heap. Make one with from_mpi, connect, split or shrink.
///
/// Every rank makes the same collective calls in the same order. Calls from several threads or on
/// several streams run one after the other, in the order in which they were made.
class WEFT_API Communicator {
 public:
  explicit Communicator(std::unique_ptr<detail::State> state);
  Communicator(Communicator&&) noexcept;
  Communicator& operator=(Communicator&&) noexcept;
  /// Waits for this rank's work. It is not collective and does not need MPI.
  ~Communicator();

  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;
  [[nodiscard]] const DeviceInfo& device() const;
  /// The most blocks, or CPU threads, that one operation uses.
  [[nodiscard]] int teams() const;

  /// Hosts are numbered from 0, in the order of their first ranks.
  [[nodiscard]] int host_of(int rank) const;
  [[nodiscard]] Path path_to(int rank) const;
  /// The network's transports and cards that lead to a rank, as in "tcp/eth0"; else empty.
  [[nodiscard]] std::string link_to(int rank) const;

  /// Makes a communicator of the ranks that pass the same colour, ordered by key and then by their
  /// rank here. Collective; a rank without a colour gets nothing. The new one keeps this one's
  /// device, and its settings where `options` leaves them out. Either may outlive the other.
  [[nodiscard]] std::optional<Communicator> split(std::optional<int> colour, int key,
                                                  const Options& options = {});

  /// Aborts this communicator, and makes a new one of the survivors, in their order here. All must
  /// call it, but for those that have died, have destroyed theirs, or are frozen or out of reach.
  /// It needs no MPI. Devices and settings carry over as in `split`.
  [[nodiscard]] Communicator shrink(const Options& options = {});

  /// The same for exactly those ranks that are not `excluded`. The others take no part. It leaves
  /// this communicator as it is, failed or not.
  [[nodiscard]] Communicator without(const std::vector<int>& excluded, const Options& options = {});

  /// Allocates from the symmetric heap. Collective: all ranks ask for the same size, and all get
  /// the memory or the error. Releasing the buffer is local and never waits.
  template <class T>
  [[nodiscard]] Buffer<T> allocate(std::size_t count) {
    return {allocate_bytes(count, sizeof(T), true), count};
  }

  /// Allocates ordinary device memory, which peers cannot address.
  template <class T>
  [[nodiscard]] Buffer<T> allocate_local(std::size_t count) {
    return {allocate_bytes(count, sizeof(T), false), count};
  }

  /// Makes the caller's own memory as fast as the heap's, where it can be exported. Collective, but
  /// sizes may differ. Nothing may write to the range during this call or the release, and the
  /// release must come before the memory is freed.
  [[nodiscard]] Registration register_memory(void* pointer, std::size_t bytes);

  /// The same for one rank, whatever the others are doing. It waits at most 0.2 s for them to map
  /// the memory, which is staged until they have.
  [[nodiscard]] Registration register_alone(void* pointer, std::size_t bytes);

  /// Where this rank's device finds `rank`'s copy of what `pointer` addresses in the heap. The
  /// path to that rank must be direct.
  template <class T>
  [[nodiscard]] T* peer_pointer(T* pointer, int rank) const {
    return static_cast<T*>(translate(pointer, rank));
  }

  /// The device memory that the heap holds on this rank, in use or not.
  [[nodiscard]] std::size_t heap_bytes() const;

  [[nodiscard]] OwnedStream create_stream() const;

  /// Waits for the stream, and throws if an operation of this communicator has failed.
  void synchronize(Stream stream = {}) const;

  /// The same for this rank's operations so far, on any stream, except those in graphs.
  void flush() const;

  /// The failure, if there has been one. Any thread may ask; it never waits, and a failed operation
  /// goes on holding its stream.
  [[nodiscard]] std::optional<Error> error() const;

  /// From now on, an error that the program has not looked at is printed and does not end the
  /// process. Communicators that are split off do not inherit this.
  void never_exit() const;

  /// Ends this rank's waits and makes every later call throw. Any thread may call it; it never
  /// waits.
  void abort() const;

  /// For the library's own use.
  [[nodiscard]] detail::State& state() const;

 private:
  Memory allocate_bytes(std::size_t count, std::size_t element_bytes, bool symmetric);
  void* translate(const void* pointer, int rank) const;

  std::unique_ptr<detail::State> state_;
};

/// Copies between any two of host and device memory, in stream order.
WEFT_API void copy_bytes(const void* from, void* to, std::size_t bytes, const Communicator& comm,
                         Stream stream = {});

template <class T>
void copy(const T* from, T* to, std::size_t count, const Communicator& comm, Stream stream = {}) {
  copy_bytes(static_cast<const void*>(from), static_cast<void*>(to), count * sizeof(T), comm,
             stream);
}

}  // namespace weft
