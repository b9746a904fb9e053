#include "transport/socket_hotline.hpp"

#include <algorithm>
#include <set>

#include "src/agreement.hpp"
#include "src/log.hpp"
#include "transport/dial.hpp"

namespace weft {

namespace {

using namespace std::chrono_literals;

class SocketHotline final : public Hotline {
 public:
  SocketHotline(Mesh& mesh, const Options& settings) : mesh_(mesh) {
    cards_ = on_every_rank(mesh.gatherer(), mesh.size(), [&] {
      door_ = std::make_unique<Door>(mesh.size(), interfaces_for(mesh, settings));
      return door_->card();
    });
    together(mesh.gatherer(), mesh.size(), [&] { throw_lifelines(); });
  }

  void answer_with(Reporter reporter) override { door_->answer_with(std::move(reporter)); }
  void post(const Regrouping& regrouping) override { door_->post(regrouping); }
  [[nodiscard]] News heard() const override { return door_->heard(); }
  std::vector<int> take_cut_lines() override { return door_->take_cut_lines(); }

  Answers ask(std::span<const Question> questions, std::chrono::milliseconds patience,
              const News& news) override {
    std::vector<Dial> dials;
    dials.reserve(questions.size());
    for (const auto& [rank, about] : questions) {
      dials.push_back(dial(rank, {{}, mesh_.rank(), about, false, news}));
    }
    Dial::complete(dials, patience);
    Answers answers;
    for (std::size_t i = 0; i < dials.size(); ++i) answers[questions[i].rank] = dials[i].answer();
    return answers;
  }

  [[nodiscard]] std::function<bool()> watch_for_the_end_of(
      std::span<const int> neighbours) const override {
    std::vector<stream_socket::Address> doors;
    for (const int rank : neighbours) doors.push_back(cards_.at(rank).local);
    return [doors] {
      return std::ranges::all_of(doors, [](const stream_socket::Address& door) {
        return !stream_socket::begin_connecting(door).valid() && errno == ECONNREFUSED;
      });
    };
  }

 private:
  [[nodiscard]] Dial dial(int rank, const Door::Inquiry& inquiry) const {
    return {cards_.at(rank), mesh_.hosts().together(mesh_.rank(), rank), inquiry};
  }

  void throw_lifelines() {
    const int rank = mesh_.rank();
    std::set beside{(rank + 1) % mesh_.size(), (rank + mesh_.size() - 1) % mesh_.size()};
    beside.erase(rank);
    for (const int watcher : beside) {
      Dial call = dial(watcher, {{}, rank, rank, true, {}});
      Dial::complete({&call, 1}, 3s);
      if (call.answer().outcome == Answer::given) {
        stream_socket::send(lifelines_.emplace_back(call.take_line()).socket(),
                            {&Lifeline::watch_me, 1}, {});
      } else {
        log(LogLevel::warn, mesh_.name(rank), " cannot call ", mesh_.name(watcher),
            " (WEFT_INTERFACES), so errors will say less, and shrink will not find it");
      }
    }
  }

  const Mesh& mesh_;
  std::unique_ptr<Door> door_;
  std::vector<Door::Card> cards_;
  std::list<Lifeline> lifelines_;
};

}  // namespace

std::unique_ptr<Hotline> open_socket_hotline(Mesh& mesh, const Options& settings) {
  return std::make_unique<SocketHotline>(mesh, settings);
}

std::optional<std::string> interfaces_for(const Mesh& mesh, const Options& settings) {
  if (mesh.hosts().count() == 1) return std::nullopt;
  return settings.interfaces.value_or("");
}

}  // namespace weft
