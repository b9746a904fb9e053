#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "src/loan.hpp"
#include "src/segments.hpp"

namespace weft {

/// Memory that a rank opens to its neighbours without their taking part. A thread of each rank maps
/// what it is offered, and unmaps what is withdrawn.
///
/// Unmapping waits for a GPU's kernels, which may be waiting for any rank's next launch. So nothing
/// waits long for such a thread, and memory is staged until all of them have answered.
class Showcase {
 public:
  class Exhibit {
   public:
    Exhibit(Index number, int viewers, SharedMemory shared, int device,
            std::weak_ptr<Descriptor> inbox);

    /// Of the segment, which means this memory only when this rank publishes it.
    [[nodiscard]] Index number() const { return number_; }
    /// Whether all neighbours' tables hold it.
    [[nodiscard]] bool is_mapped() const { return missing_ == 0; }
    /// Never waits, and may outlive the showcase.
    void withdraw();

   private:
    friend Showcase;

    Index number_;
    Loan loan_;
    Segments::Offer offer_;
    Descriptor file_;
    std::weak_ptr<Descriptor> inbox_;
    std::atomic<int> missing_;
    std::atomic<int> unanswered_;
    std::atomic<bool> withdrawn_ = false;
    bool offered_ = false;
  };

  /// Collective.
  Showcase(Device& device, Segments& segments, Mesh& mesh);
  Showcase(const Showcase&) = delete;
  Showcase& operator=(const Showcase&) = delete;
  ~Showcase();

  /// Gives the neighbours a moment to answer. Null if there is no number left.
  std::shared_ptr<Exhibit> show(SharedMemory shared);

 private:
  struct Note {
    enum Kind { look, forget, mapped, refused };

    Kind kind;
    int place;  ///< Of the sender.
    Index number;
    Segments::Offer offer;  ///< Its ticket tells apart exhibits that have had one number.
  };
  /// A note, and the exhibit whose file goes with it.
  using Post = std::pair<Note, std::shared_ptr<const Exhibit>>;

  void attend(const std::stop_token& stop);
  void await_news() const;
  void read_notes();
  bool map(const Note& note, const Descriptor& file);
  void count_answer(const Note& note);
  void announce_changes();
  void send_notes();

  Device& device_;
  Segments& segments_;
  int place_;
  Descriptor inbox_;
  std::vector<std::shared_ptr<Descriptor>> inboxes_;  ///< Their other ends, by place.

  std::mutex mutex_;
  std::condition_variable answered_;
  std::map<Index, std::shared_ptr<Exhibit>> exhibits_;  ///< By number.

  // The thread's own.
  std::vector<std::deque<Post>> unsent_;                                  ///< By place.
  std::map<std::pair<int, Index>, std::shared_ptr<std::byte>> mappings_;  ///< By place and number.
  std::jthread thread_;
};

}  // namespace weft
