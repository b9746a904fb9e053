#include <algorithm>

#include "bench/expert.hpp"
#include "bench/gemm_share.hpp"
#include "bench/random_product.hpp"
#include "bench/rivals.hpp"
#include "bench/workload.hpp"

namespace bench {

namespace {

using weft::Rect;
using Codes = std::vector<std::uint16_t>;
using Multiply = std::function<void(const weft::Gemm&)>;

Codes transposed(const Codes& codes, Index rows) {
  Codes result(codes.size());
  const Index columns = rows == 0 ? 0 : std::ssize(codes) / rows;
  for (Index column = 0; column < columns; ++column) {
    for (Index row = 0; row < rows; ++row)
      result[column * rows + row] = codes[row * columns + column];
  }
  return result;
}

class GemmCase {
 public:
  /// Symmetric buffers come first, so that a full heap ends an absurd case early.
  GemmCase(const Context& context, const Problem& problem)
      : context_(context),
        config_(context.config),
        share_(share_of(context, problem, context.comm.rank())),
        largest_(share_of(context, problem, 0)),
        out_(context.allocate(bytes_of(largest_.out))),
        gathered_(context.allocate(config_.gathered ? bytes_of(largest_.multiplied) : 0)),
        data_(problem, config_.type, config_.has(Kind::reduces) ? context.comm.size() : 1,
              hosts_of(context.comm), fresh_seed()),
        a_(on_device(a_of(share_.held))) {
    load_weights();
    if (config_.epilogue) expert_.emplace(context, share_.product);
  }

  Result run() {
    Result result;
    result.plan = to_string(check(result.wrong, config_.tuning));
    Contestants contestants{{"weft", fused(config_.tuning)}};
    if (expert_) {
      contestants["built_in"] = fused(config_.tuning, Expert::built_in);
      contestants["no_epilogue"] = fused(config_.tuning, Expert::none);
    }
    if (config_.peers) add_unfused(contestants);
    if (config_.all_tiles) add_tiles(contestants, result.wrong);
    result.record(context_, race(context_, contestants));
    if (config_.peers) result.parts.try_emplace("own_gemm", result.us);
    return result;
  }

 private:
  static std::size_t bytes_of(const Rect& part) { return 2 * part.shape().elements(); }

  [[nodiscard]] weft::Matrix dense(void* memory, const Rect& part) const {
    return {memory, config_.type, part.rows, part.columns, part.columns};
  }

  [[nodiscard]] Codes a_of(const Rect& part) const {
    return data_.a_rows({part.row, part.rows}, {part.column, part.columns});
  }

  [[nodiscard]] std::shared_ptr<void> on_device(const Codes& codes) const {
    auto memory = local_memory(context_.comm, 2 * codes.size());
    context_.upload(codes.data(), memory.get(), 2 * codes.size());
    return memory;
  }

  /// Cold weights come in enough copies to push each other out of the cache.
  void load_weights() {
    constexpr Index beyond_cache = 128 << 20;
    constexpr Index most_copies = 64;
    const Index n = share_.product.columns;
    const Index bytes = 2 * n * share_.multiplied.columns;
    // The host makes only one period of large weights, if it is contiguous.
    const Index made = config_.b_row_major ? n : std::min(n, RandomProduct::period);
    const Codes columns = data_.b_columns({share_.product.column, made},
                                          {share_.multiplied.column, share_.multiplied.columns});
    weights_.push_back(local_memory(context_.comm, bytes));
    auto* const first = static_cast<std::byte*>(weights_.front().get());
    Index done = 2 * std::ssize(columns);
    context_.upload((config_.b_row_major ? transposed(columns, n) : columns).data(), first, done);
    for (; done < bytes; done *= 2)
      context_.upload(first, first + done, std::min(done, bytes - done));
    while (config_.cold && std::ssize(weights_) < most_copies &&
           std::ssize(weights_) * bytes < beyond_cache) {
      weights_.push_back(local_memory(context_.comm, bytes));
      context_.upload(weights_.front().get(), weights_.back().get(), bytes);
    }
  }

  /// Each call has the next copy of the weights.
  weft::Gemm next_gemm(const weft::ConstMatrix& a, const weft::Matrix& out) {
    const Index n = share_.product.columns;
    const Index k = share_.multiplied.columns;
    const void* b = weights_[calls_++ % weights_.size()].get();
    return {.a = a,
            .b = {b, config_.type, k, n, config_.b_row_major ? n : 1, config_.b_row_major ? 1 : k},
            .out = out};
  }

  weft::GemmPlan run_once(const weft::GemmTuning& tuning, Expert::Form form = Expert::custom) {
    weft::Gemm gemm = next_gemm(dense(a_.get(), share_.held), dense(out_.data(), share_.out));
    gemm.tuning = tuning;
    if (expert_) expert_->add_to(gemm, form);
    return run_fused(context_, gemm, share_.axis, dense(gathered_.data(), share_.multiplied));
  }

  Work fused(const weft::GemmTuning& tuning, Expert::Form form = Expert::custom) {
    return [this, tuning, form] { run_once(tuning, form); };
  }

  weft::GemmPlan check(std::int64_t& wrong, const weft::GemmTuning& tuning) {
    context_.upload(std::vector(out_.size(), std::byte{0xff}).data(), out_.data(), out_.size());
    const weft::GemmPlan plan = run_once(tuning);
    std::vector<std::byte> got = context_.download(out_.data(), bytes_of(share_.out));
    if (expert_) Expert::undo(share_.out, got);
    wrong += sum_over_ranks(data_.count_wrong(share_.out, got));
    return plan;
  }

  /// Every tile and split that the plan chooses from, named by what ran.
  void add_tiles(Contestants& contestants, std::int64_t& wrong) {
    for (const Index rows : {64, 128}) {
      if (rows > 64 && largest_.product.rows <= 64) break;
      for (const Index columns : {16, 32, 48, 64, 96, 128, 160, 192, 224, 256}) {
        for (const int split : {1, 2, 3, 4, 6, 8}) {
          weft::GemmTuning tuning = config_.tuning;
          tuning.store_tile = {std::min(rows, weft::round_up<Index>(largest_.product.rows, 8)),
                               columns};
          tuning.split = split;
          if (max_over_ranks(run_once(tuning).split) < split) break;
          check(wrong, tuning);
          using std::to_string;
          contestants[to_string(rows) + 'x' + to_string(columns) + '/' + to_string(split)] =
              fused(tuning);
        }
      }
    }
  }

  /// They move the same bytes, but are spared any permuting that they would need.
  void add_unfused(Contestants& contestants) {
    const Multiply own_gemm = [this](const weft::Gemm& gemm) {
      weft::gemm(gemm, context_.comm, context_.stream);
    };
    const auto alone = [this, a = config_.supplied ? on_device(a_of(share_.multiplied)) : a_,
                        out = local_memory(context_.comm, bytes_of(share_.product))](
                           const Multiply& multiply) {
      return [=, this] {
        multiply(next_gemm(dense(a.get(), share_.multiplied), dense(out.get(), share_.product)));
      };
    };
    contestants["gemm"] = alone(context_.rivals.gemm);
    if (config_.collective == Collective::none) return;

    const Operation own = own_operation(context_, share_.traffic);
    const Buffers buffers =
        buffers_from([this](std::size_t bytes) { return share(context_.allocate(bytes)); });
    contestants["own_gemm"] = alone(own_gemm);
    contestants["own_collective"] = [=] { own(buffers.send.get(), buffers.recv.get()); };
    contestants["own_unfused"] = in_turn(own_gemm, own, buffers);
    for (const auto& [name, rival] : context_.rivals.collectives) {
      if (const Operation run = rival.prepare(share_.traffic)) {
        contestants[name] = in_turn(context_.rivals.gemm, run, buffers_from(rival.allocate));
      }
    }
  }

  /// A GPU multiplies zeros faster than data, so a collective that comes first is given some.
  [[nodiscard]] Buffers buffers_from(
      const std::function<std::shared_ptr<void>(std::size_t)>& allocate) const {
    Buffers buffers{allocate(share_.traffic.send_bytes()), allocate(share_.traffic.recv_bytes())};
    if (config_.supplied) context_.upload(a_.get(), buffers.send.get(), bytes_of(share_.held));
    return buffers;
  }

  Work in_turn(const Multiply& multiply, const Operation& collective, const Buffers& buffers) {
    return [=, this] {
      void* const send = buffers.send.get();
      void* const recv = buffers.recv.get();
      if (config_.supplied) collective(send, recv);
      multiply(next_gemm(dense(config_.supplied ? recv : a_.get(), share_.multiplied),
                         dense(config_.supplied ? out_.data() : send, share_.product)));
      if (!config_.supplied) collective(send, recv);
    };
  }

  const Context& context_;
  const Config& config_;
  Share share_;
  Share largest_;
  weft::Buffer<std::byte> out_;
  weft::Buffer<std::byte> gathered_;
  RandomProduct data_;
  std::shared_ptr<void> a_;
  std::vector<std::shared_ptr<void>> weights_;
  std::optional<Expert> expert_;
  std::size_t calls_ = 0;
};

}  // namespace

Result run_gemm_case(const Context& context, const Problem& problem) {
  Result result = GemmCase(context, problem).run();
  result.problem = problem;
  return result;
}

}  // namespace bench
