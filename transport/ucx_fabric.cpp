#include <poll.h>

#include <algorithm>
#include <array>
#include <deque>
#include <list>
#include <set>
#include <utility>

#include "src/text.hpp"
#include "transport/fabric.hpp"
#include "transport/ucx_worker.hpp"

namespace weft {

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// A receive matches on the sender and the lane, and then looks at the signature.
struct Tag {
  static constexpr ucp_tag_t sender_bits = 0xffff;
  static constexpr ucp_tag_t lane_bits = 0xff0000;

  static constexpr ucp_tag_t make(int sender, Transfer::Lane lane, std::uint32_t signature) {
    return ucp_tag_t{signature} << 32 | ucp_tag_t{lane} << 16 | static_cast<ucp_tag_t>(sender);
  }
};

ucs_memory_type_t memory_of(Backend backend) {
  return backend == Backend::hip ? UCS_MEMORY_TYPE_ROCM : UCS_MEMORY_TYPE_CUDA;
}

class UcxFabric final : public Fabric {
 public:
  UcxFabric(int rank, const std::string& cards, ucs_memory_type_t wire_memory, Ledger& ledger)
      : rank_(rank),
        ledger_(ledger),
        wire_memory_(wire_memory),
        has_rdma_(has_rdma_port(cards)),
        ucx_(cards, wire_memory) {}
  UcxFabric(const UcxFabric&) = delete;
  UcxFabric& operator=(const UcxFabric&) = delete;

  // NOLINTNEXTLINE(bugprone-exception-escape): a UCX that has started has these functions.
  ~UcxFabric() override {
    const ucx::Hush hush;
    hang_up();
    if (registration_ != nullptr) WEFT_UCX(ucp_mem_unmap)(ucx_.context.get(), registration_);
    ucx_.worker.reset();
    ucx_.context.reset();
  }

  [[nodiscard]] Address address() const override {
    ucp_worker_attr_t facts{};
    facts.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS | UCP_WORKER_ATTR_FIELD_ADDRESS_FLAGS;
    facts.address_flags = UCP_WORKER_ADDRESS_FLAG_NET_ONLY;
    ucx::check(WEFT_UCX(ucp_worker_query)(worker(), &facts), "asking UCX for its address");
    const auto* bytes = reinterpret_cast<const std::byte*>(facts.address);
    Address address(bytes, bytes + facts.address_length);
    WEFT_UCX(ucp_worker_release_address)(worker(), facts.address);
    return address;
  }

  void learn(std::vector<Address> addresses) override {
    for (Address& address : addresses) peers_.push_back({std::move(address)});
  }

  void enrol(const Network::Wire& wire) override {
    ucp_mem_map_params_t range{};
    range.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                       UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE;
    range.address = wire.memory.get();
    range.length = wire.bytes;
    range.memory_type = wire_memory_;
    ucx::check(WEFT_UCX(ucp_mem_map)(ucx_.context.get(), &range, &registration_),
               "registering memory with UCX");
    if (wire_memory_ != UCS_MEMORY_TYPE_HOST && !has_rdma_) rehearse(wire);
  }

  void start(Transfer& transfer) override {
    const ucx::Hush hush;
    Peer& peer = peers_.at(transfer.peer);
    if (peer.gone && transfer.sends) return blame(transfer, ErrorCode::peer_lost);
    // A receiver connects too, or it would not hear of the sender's death.
    if (const ucs_status_t status = peer.gone ? UCS_OK : connect(peer); status != UCS_OK) {
      return blame(transfer, ErrorCode::system, "UCX: " + ucx::describe(status));
    }
    ledger_.count(transfer.peer, transfer.lane, transfer.sends, false);
    Pending& pending = pending_.emplace_back(Pending{&transfer});
    ucp_request_param_t wishes{};
    wishes.op_attr_mask = UCP_OP_ATTR_FIELD_MEMORY_TYPE | UCP_OP_ATTR_FLAG_NO_IMM_CMPL;
    wishes.memory_type = transfer.lane >= Transfer::mesh ? UCS_MEMORY_TYPE_HOST : wire_memory_;
    // UCX keeps what has no receive yet, so a sender must not get far ahead.
    const bool must_be_taken = transfer.lane == Transfer::put ||
                               transfer.bytes > (transfer.lane == Transfer::message ? 16 : 128)
                                                    << 10;
    const auto send = must_be_taken ? WEFT_UCX(ucp_tag_send_sync_nbx) : WEFT_UCX(ucp_tag_send_nbx);
    pending.request = transfer.sends
                          ? send(peer.endpoint, transfer.data, transfer.bytes,
                                 Tag::make(rank_, transfer.lane, transfer.signature), &wishes)
                          : WEFT_UCX(ucp_tag_recv_nbx)(worker(), transfer.data, transfer.bytes,
                                                       Tag::make(transfer.peer, transfer.lane, 0),
                                                       Tag::sender_bits | Tag::lane_bits, &wishes);
    if (settle(pending)) pending_.pop_back();
  }

  bool progress() override {
    const ucx::Hush hush;
    bool happened = false;
    if (WEFT_UCX(ucp_worker_progress)(worker()) != 0) {
      happened = true;
      hear_farewells();
    }
    return pending_.remove_if([&](const Pending& pending) { return settle(pending); }) > 0 ||
           happened;
  }

  void sleep(std::chrono::microseconds longest, int bell) override {
    ledger_.count_rest();
    if (WEFT_UCX(ucp_worker_arm)(worker()) != UCS_OK) return;
    std::array<pollfd, 2> polls{{{ucx_.events, POLLIN, 0}, {bell, POLLIN, 0}}};
    const timespec limit{longest / 1s, (longest % 1s) / 1ns};
    ppoll(polls.data(), polls.size(), &limit, nullptr);
  }

  void say_farewell(Parting why) override {
    const ucx::Hush hush;
    const std::uint32_t reason = (why.culprit + 1) * 2 + (why.disagreed ? 1 : 0);
    // With transfers unfinished the call has failed, and nothing is left to lose.
    const auto patience = pending_.empty() && !fault_ ? 2000ms : 100ms;
    std::vector<std::pair<const Peer*, ucs_status_ptr_t>> receipts;
    const ucp_request_param_t usual{};
    for (const Peer& peer : peers_) {
      if (peer.endpoint == nullptr || peer.gone) continue;
      receipts.emplace_back(&peer, WEFT_UCX(ucp_tag_send_sync_nbx)(
                                       peer.endpoint, nullptr, 0,
                                       Tag::make(rank_, Transfer::farewell, reason), &usual));
    }
    progress_until(patience, [&] {
      return std::ranges::all_of(receipts, [](const auto& receipt) {
        return receipt.first->gone || has_ended(receipt.second);
      });
    });
    for (const auto& [peer, receipt] : receipts) forget(receipt);
  }

  [[nodiscard]] const std::map<int, Parting>& partings() const override { return partings_; }
  [[nodiscard]] std::optional<Network::Fault> fault() const override { return fault_; }

  [[nodiscard]] std::vector<int> late_ranks() const override {
    std::set<int> ranks;
    for (const Pending& pending : pending_) ranks.insert(pending.transfer->peer);
    return {ranks.begin(), ranks.end()};
  }

  [[nodiscard]] std::string link_to(int rank) override {
    const ucx::Hush hush;
    ucx::check(connect(peers_.at(rank)), concat("connecting to rank ", rank));
    return ucx::lanes_of(peers_[rank].endpoint);
  }

 private:
  struct Peer {
    Address address;
    ucp_ep_h endpoint = nullptr;
    bool gone = false;
  };

  struct Pending {
    Transfer* transfer;
    ucs_status_ptr_t request = nullptr;
  };

  [[nodiscard]] ucp_worker_h worker() const { return ucx_.worker.get(); }

  ucs_status_t connect(Peer& peer) const {
    if (peer.endpoint != nullptr) return UCS_OK;
    ucp_ep_params_t wishes{};
    wishes.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                        UCP_EP_PARAM_FIELD_ERR_HANDLER;
    wishes.address = reinterpret_cast<const ucp_address_t*>(peer.address.data());
    wishes.err_mode = UCP_ERR_HANDLING_MODE_PEER;
    wishes.err_handler = {
        [](void* lost, ucp_ep_h, ucs_status_t) { static_cast<Peer*>(lost)->gone = true; }, &peer};
    return WEFT_UCX(ucp_ep_create)(worker(), &wishes, &peer.endpoint);
  }

  /// Without RDMA, UCX copies through the GPU's runtime. Its first copies set things up, which
  /// waits for the GPU, so they are made before a kernel can be waiting for them.
  void rehearse(const Network::Wire& wire) {
    for (const Index bytes : {Index{8}, Index{1} << 20}) {
      std::byte* const data = wire.memory.get();
      Transfer& out =
          rehearsal_.emplace_back(Transfer{Transfer::collective, true, rank_, 0, data, bytes});
      Transfer& in = rehearsal_.emplace_back(
          Transfer{Transfer::collective, false, rank_, 0, data + bytes, bytes});
      start(in);
      start(out);
      progress_until(10s, [&] { return (in.done && out.done) || fault_; });
      if (!in.done)
        fail(ErrorCode::system, "UCX does not carry the GPU's memory; set WEFT_GPU_DIRECT=off");
    }
  }

  void blame(const Transfer& transfer, ErrorCode code, std::string reason = {}) {
    const bool is_first = !fault_ || (code == ErrorCode::mismatch && fault_->code != code);
    if (is_first) fault_ = {code, transfer.peer, transfer.call, std::move(reason)};
  }

  /// Says whether UCX has finished with it.
  bool settle(const Pending& pending) {
    Transfer& transfer = *pending.transfer;
    ucp_tag_recv_info_t seen{};
    ucs_status_t status = UCS_PTR_STATUS(pending.request);
    if (UCS_PTR_IS_PTR(pending.request)) {
      status = transfer.sends ? WEFT_UCX(ucp_request_check_status)(pending.request)
                              : WEFT_UCX(ucp_tag_recv_request_test)(pending.request, &seen);
      if (status == UCS_INPROGRESS) {
        if (peers_[transfer.peer].gone) blame(transfer, ErrorCode::peer_lost);
        return false;
      }
      WEFT_UCX(ucp_request_free)(pending.request);
    }
    const bool fits = transfer.lane == Transfer::put || std::cmp_equal(seen.length, transfer.bytes);
    const bool agrees = transfer.sends || (seen.sender_tag >> 32 == transfer.signature && fits);
    transfer.done = status == UCS_OK && agrees;
    ledger_.count(transfer.peer, transfer.lane, transfer.sends, true);
    const bool arrived = status == UCS_OK || status == UCS_ERR_MESSAGE_TRUNCATED;
    if (!transfer.done) blame(transfer, arrived ? ErrorCode::mismatch : ErrorCode::peer_lost);
    return true;
  }

  /// A farewell follows all that its sender has sent, and its receipt lets the sender hang up
  /// without losing any of that.
  void hear_farewells() {
    ucp_tag_recv_info_t seen{};
    while (ucp_tag_message_h farewell = WEFT_UCX(ucp_tag_probe_nb)(
               worker(), Tag::make(0, Transfer::farewell, 0), Tag::lane_bits, 1, &seen)) {
      const ucp_request_param_t usual{};
      forget(WEFT_UCX(ucp_tag_msg_recv_nbx)(worker(), nullptr, 0, farewell, &usual));
      const std::size_t sender = seen.sender_tag & Tag::sender_bits;
      const std::size_t reason = seen.sender_tag >> 32;
      if (sender >= peers_.size() || reason / 2 > peers_.size()) continue;
      peers_[sender].gone = true;
      partings_[static_cast<int>(sender)] = {static_cast<std::int16_t>(reason / 2 - 1),
                                             reason % 2 == 1};
    }
  }

  void hang_up() {
    std::vector<ucs_status_ptr_t> requests;
    for (const Pending& pending : pending_) {
      WEFT_UCX(ucp_request_cancel)(worker(), pending.request);
      requests.push_back(pending.request);
    }
    pending_.clear();
    ucp_request_param_t at_once{};
    at_once.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
    at_once.flags = UCP_EP_CLOSE_FLAG_FORCE;
    for (const Peer& peer : peers_) {
      if (peer.endpoint == nullptr) continue;
      requests.push_back(WEFT_UCX(ucp_ep_close_nbx)(peer.endpoint, &at_once));
    }
    progress_until(100ms, [&] { return std::ranges::all_of(requests, has_ended); });
    std::ranges::for_each(requests, forget);
  }

  template <class Holds>
  void progress_until(Clock::duration patience, const Holds& holds) {
    for (const auto end = Clock::now() + patience; !holds() && Clock::now() < end;) {
      if (!progress()) sleep(1ms, -1);
    }
  }

  static bool has_ended(ucs_status_ptr_t request) {
    return !UCS_PTR_IS_PTR(request) ||
           WEFT_UCX(ucp_request_check_status)(request) != UCS_INPROGRESS;
  }

  static void forget(ucs_status_ptr_t request) {
    if (UCS_PTR_IS_PTR(request)) WEFT_UCX(ucp_request_free)(request);
  }

  int rank_;
  Ledger& ledger_;
  ucs_memory_type_t wire_memory_;
  bool has_rdma_;
  ucx::Worker ucx_;
  ucp_mem_h registration_ = nullptr;
  std::deque<Peer> peers_;
  std::list<Transfer> rehearsal_;
  std::list<Pending> pending_;
  std::map<int, Parting> partings_;
  std::optional<Network::Fault> fault_;
};

}  // namespace

std::unique_ptr<Fabric> open_fabric(int rank, const std::string& cards, Backend backend,
                                    bool with_gpu_memory, Ledger& ledger) {
  return std::make_unique<UcxFabric>(
      rank, cards, with_gpu_memory ? memory_of(backend) : UCS_MEMORY_TYPE_HOST, ledger);
}

bool reaches_gpu_memory(const std::string& cards, Backend backend) {
  return has_rdma_port(cards) &&
         ucx::card_registers(cards.substr(0, cards.find(':')), memory_of(backend));
}

}  // namespace weft
