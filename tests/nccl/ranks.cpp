#include "tests/nccl/ranks.hpp"

#include <atomic>
#include <cstdlib>
#include <stdexcept>
#include <thread>

#if defined(WEFT_WITH_CUDA) || defined(WEFT_WITH_HIP)
#include "weft/device/vendor.hpp"
using Native = weft::vendor::StreamHandle;
/// Whether a call of the runtime succeeds, or is not needed.
#define ON_GPU(call) (!on_gpu() || WEFT_GPU(call) == WEFT_GPU(Success))
#else
#define ON_GPU(call) (!on_gpu())
#endif

namespace test {

namespace {

constexpr std::size_t arena_bytes = 256 << 20;
constexpr std::size_t page_bytes = 2 << 20;
constexpr auto patience = 10s;

/// Made once, because releasing pinned memory would wait for the other ranks' kernels.
std::byte* arena = nullptr;
std::atomic<std::size_t> arena_used = 0;
bool has_gpu = false;

class ReuseArena : public testing::EmptyTestEventListener {
 public:
  void OnTestStart(const testing::TestInfo& /*test*/) override { arena_used = 0; }
};

void eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    ASSERT_LT(std::chrono::steady_clock::now(), deadline);
    std::this_thread::sleep_for(100us);
  }
}

// NOLINTBEGIN(concurrency-mt-unsafe): there is no other thread yet.
void set_up() {
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);
  const char* backend = std::getenv("WEFT_BACKEND");
  arena = static_cast<std::byte*>(std::aligned_alloc(page_bytes, arena_bytes));
  has_gpu = backend == nullptr || std::string_view(backend) != "cpu";
  has_gpu = has_gpu && ON_GPU(HostRegister(arena, arena_bytes, 0));
  if (!has_gpu) setenv("WEFT_BACKEND", "cpu", 1);
  testing::UnitTest::GetInstance()->listeners().Append(new ReuseArena);
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace

bool on_gpu() { return has_gpu; }

void* scratch(std::size_t bytes) {
  const std::size_t padded = weft::round_up<std::size_t>(bytes + 1, 256);
  const std::size_t offset = arena_used.fetch_add(padded);
  if (offset + padded > arena_bytes) throw std::length_error("the test needs too much memory");
  return arena + offset;
}

int datum(int rank, int call, std::size_t index) {
  return static_cast<int>((index + 1) * (7919 + 104'729 * rank + 1'299'709 * call) % 999'983);
}

std::span<int> input(int rank, int call, std::size_t count) {
  return array<int>(count, [&](std::size_t i) { return datum(rank, call, i); });
}

std::span<int> poisoned(std::size_t count) {
  return array<int>(count, [](std::size_t) { return poison; });
}

testing::AssertionResult holds_sum(std::span<int> elements, int size, int call) {
  return holds(elements, [&](std::size_t i) {
    int sum = 0;
    for (int rank = 0; rank < size; ++rank) sum += datum(rank, call, i);
    return sum;
  });
}

testing::AssertionResult gives(Result actual, Result expected, std::string_view phrase) {
  const std::string_view text = ncclGetLastError(nullptr);
  return testing::AssertionResult(actual == expected && text.find(phrase) != std::string::npos)
         << ncclGetErrorString(actual) << ": " << text;
}

testing::AssertionResult refused(Result actual, std::string_view phrase) {
  return gives(actual, Result::invalid_argument, phrase);
}

Result state_after(Result state, Comm* comm) {
  Result now = state;
  eventually([&] { return ncclCommGetAsyncError(comm, &now) != Result::success || now != state; });
  return now;
}

Rank::Rank(Comm* handle) : comm(handle) {
  EXPECT_OK(ncclCommUserRank(comm, &rank));
  EXPECT_OK(ncclCommCount(comm, &size));
  EXPECT_TRUE(ON_GPU(StreamCreateWithFlags(reinterpret_cast<Native*>(&stream), 1)));
}

Rank::~Rank() {
  EXPECT_OK(ncclCommDestroy(comm));
  EXPECT_TRUE(ON_GPU(StreamDestroy(reinterpret_cast<Native>(stream))));
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): on the CPU alone.
bool Rank::idle() const { return ON_GPU(StreamQuery(reinterpret_cast<Native>(stream))); }

void Rank::wait() const {
  eventually([&] { return idle(); });
}

std::span<int> Rank::start_sum(int call, std::size_t count) const {
  const std::span<int> out = poisoned(count);
  EXPECT_OK(ncclAllReduce(input(rank, call, count).data(), out.data(), count, DataType::int32,
                          RedOp::sum, comm, stream));
  return out;
}

void Rank::expect_sum(int call) const {
  const std::span<int> out = start_sum(call);
  wait();
  EXPECT_TRUE(holds_sum(out, size, call));
}

weft::UniqueId new_id() {
  weft::UniqueId id;
  EXPECT_OK(ncclGetUniqueId(&id));
  return id;
}

Ranks adopt(const std::vector<Comm*>& comms) {
  Ranks ranks;
  for (Comm* comm : comms) ranks.push_back(std::make_unique<Rank>(comm));
  return ranks;
}

Ranks init_all(int size) {
  std::vector<Comm*> comms(size);
  EXPECT_OK(ncclCommInitAll(comms.data(), size, std::vector<int>(size).data()));
  return adopt(comms);
}

void on_each(const Ranks& ranks, const std::function<void(Rank&)>& body) {
  std::vector<std::jthread> threads;
  threads.reserve(ranks.size());
  for (const auto& rank : ranks) threads.emplace_back(body, std::ref(*rank));
}

}  // namespace test

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  test::set_up();
  return RUN_ALL_TESTS();
}
